#include "analysis/powder/arcs.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include <Eigen/Cholesky>

namespace beambroker::powder {
namespace {

/// With a Gaussian of 1.5 pixels, and without the edges.
std::vector<float> blurred(std::vector<float> values, size_t width) {
    constexpr std::array weights{0.00762F, 0.03607F, 0.10959F, 0.21344F, 0.26656F,
                                 0.21344F, 0.10959F, 0.03607F, 0.00762F};
    for (const size_t step : {size_t{1}, width}) {
        std::vector<float> sums(values.size());
        const size_t reach = weights.size() / 2 * step;
        for (size_t tap = 0; tap < weights.size(); ++tap) {
            for (size_t i = reach; i + reach < values.size(); ++i)
                sums[i] += weights.at(tap) * values[i - reach + tap * step];
        }
        values = std::move(sums);
    }
    return values;
}

/// The square root, in which counting noise is even. It is NaN beside what is invalid.
std::vector<float> smooth_heights(const Pattern& pattern) {
    std::vector<float> valid;
    std::ranges::copy_if(pattern.values, std::back_inserter(valid), [](float value) { return std::isfinite(value); });
    if (valid.empty()) return pattern.values;
    const auto hundredth = valid.begin() + std::ssize(valid) / 100;
    std::ranges::nth_element(valid, hundredth);
    const float zero = std::min(*hundredth, 0.0F);
    std::vector<float> roots(pattern.values.size()), shares(roots.size());
    for (size_t i = 0; i < roots.size(); ++i) {
        if (!std::isfinite(pattern.values[i])) continue;
        roots[i] = std::sqrt(std::max(pattern.values[i] - zero, 0.0F));
        shares[i] = 1;
    }
    roots = blurred(std::move(roots), pattern.width);
    std::ranges::transform(roots, blurred(std::move(shares), pattern.width), roots.begin(),
                           [](float root, float share) { return share > 0.85F ? root / share : NAN; });
    return roots;
}

struct RidgePoint {
    uint32_t pixel;
    float x, y;
    float normal_x, normal_y;
    float strength;
};

/// Where the height has a maximum across the direction in which it bends most (Steger, IEEE PAMI 20 (1998) 113).
std::vector<RidgePoint> ridge_points(const Pattern& pattern) {
    constexpr uint32_t margin = 5;
    const std::vector<float> heights = smooth_heights(pattern);
    const std::ptrdiff_t down = pattern.width;
    std::vector<RidgePoint> points;
    for (uint32_t y = margin; y + margin < pattern.height; ++y) {
        for (uint32_t x = margin; x + margin < pattern.width; ++x) {
            const float* at = &heights[size_t{y} * pattern.width + x];
            const float xx = at[1] - 2 * at[0] + at[-1];
            const float yy = at[down] - 2 * at[0] + at[-down];
            const float xy = (at[down + 1] - at[down - 1] - at[1 - down] + at[-1 - down]) / 4;
            const float gap = std::sqrt((xx - yy) * (xx - yy) / 4 + xy * xy);
            const float bend = (xx + yy) / 2 - gap;
            if (!(bend < -1e-5F * at[0] && std::abs(bend + 2 * gap) < -0.6F * bend)) continue;
            const float across = xx < yy ? bend - yy : xy;
            const float along = xx < yy ? xy : bend - xx;
            const float size = std::sqrt(across * across + along * along);
            const float normal_x = across / size;
            const float normal_y = along / size;
            const float off = -((at[1] - at[-1]) * normal_x + (at[down] - at[-down]) * normal_y) / (2 * bend);
            if (!(std::abs(off) * std::max(std::abs(normal_x), std::abs(normal_y)) <= 0.6F)) continue;
            points.push_back({y * pattern.width + x, static_cast<float>(x) + 0.5F + off * normal_x,
                              static_cast<float>(y) + 0.5F + off * normal_y, normal_x, normal_y, -bend});
        }
    }
    return points;
}

/// Points that continue each other.
std::map<uint32_t, std::vector<RidgePoint>> chains_of(std::span<const RidgePoint> points, const Pattern& pattern) {
    constexpr uint32_t none = UINT32_MAX;
    constexpr float least_cosine = 0.98F;
    std::vector<uint32_t> at_pixel(pattern.values.size(), none);
    std::vector<uint32_t> leaders(points.size());
    const auto leader_of = [&](uint32_t point) {
        while (leaders[point] != point) point = leaders[point] = leaders[leaders[point]];
        return point;
    };
    for (uint32_t own = 0; own < points.size(); ++own) {
        const RidgePoint& point = points[leaders[own] = own];
        for (uint32_t near = 0; near < 12; ++near) {
            const uint32_t other = at_pixel[point.pixel - (2 - near / 5) * pattern.width + near % 5 - 2];
            if (other == none) continue;
            const RidgePoint& before = points[other];
            const float off = (before.x - point.x) * point.normal_x + (before.y - point.y) * point.normal_y;
            if (std::abs(off) < 0.5F &&
                std::abs(point.normal_x * before.normal_x + point.normal_y * before.normal_y) > least_cosine)
                leaders[leader_of(own)] = leader_of(other);
        }
        at_pixel[point.pixel] = own;
    }
    constexpr uint32_t shortest = 24;
    std::vector<uint32_t> sizes(points.size());
    for (uint32_t own = 0; own < points.size(); ++own) ++sizes[leader_of(own)];
    std::map<uint32_t, std::vector<RidgePoint>> chains;
    for (uint32_t own = 0; own < points.size(); ++own) {
        if (sizes[leader_of(own)] >= shortest) chains[leader_of(own)].push_back(points[own]);
    }
    return chains;
}

/// The normal equations for the middle of circles through arcs, each with a radius of its own.
struct Circles {
    Eigen::Matrix2d normal = Eigen::Matrix2d::Zero();
    Eigen::Vector2d right = Eigen::Vector2d::Zero();

    void add(const Arc& arc, double weight) {
        Eigen::Vector3d mean = Eigen::Vector3d::Zero();
        const auto lifted = [](PixelPosition at) {
            return Eigen::Vector3d{at.x, at.y, (at.x * at.x + at.y * at.y) / 2};
        };
        for (const PixelPosition point : arc.points) mean += lifted(point) / static_cast<double>(arc.points.size());
        for (const PixelPosition point : arc.points) {
            const Eigen::Vector3d off = lifted(point) - mean;
            normal += weight * off.head<2>() * off.head<2>().transpose();
            right += weight * off.head<2>() * off.z();
        }
    }
    PixelPosition middle() const {
        const Eigen::Vector2d found = normal.ldlt().solve(right);
        return {found.x(), found.y()};
    }
};

/// 1 if the arc goes round that place about as well as a tilted detector's ring would, and near 0 if not.
double goes_round(const Arc& arc, PixelPosition place) {
    double sum = 0, squares = 0;
    const auto count = static_cast<double>(arc.points.size());
    for (const PixelPosition point : arc.points) {
        const double radius = std::hypot(point.x - place.x, point.y - place.y);
        sum += radius / count, squares += radius * radius / count;
    }
    const double allowed = 0.03 * std::min(arc.length_px, 2 * sum);
    return 1 / (1 + (squares - sum * sum) / (allowed * allowed));
}

}  // namespace

Pattern Pattern::binned(uint32_t side) const {
    Pattern less{width / side, height / side, aspect};
    std::vector<float> counts(size_t{less.width} * less.height);
    less.values.resize(counts.size());
    for (size_t y = 0; y < size_t{less.height} * side; ++y) {
        for (size_t x = 0; x < size_t{less.width} * side; ++x) {
            const float value = values[y * width + x];
            if (!std::isfinite(value)) continue;
            less.values[y / side * less.width + x / side] += value;
            ++counts[y / side * less.width + x / side];
        }
    }
    const auto least = static_cast<float>(side * side) / 2;
    std::ranges::transform(less.values, counts, less.values.begin(),
                           [&](float sum, float count) { return count > least ? sum / count : NAN; });
    return less;
}

std::vector<Arc> find_arcs(const Pattern& pattern, uint32_t binning) {
    constexpr size_t most_arcs = 200;
    constexpr size_t most_points = 2500;
    const Pattern less = pattern.binned(binning);
    std::vector<Arc> arcs;
    for (const auto& [leader, chain] : chains_of(ridge_points(less), less)) {
        Arc& arc = arcs.emplace_back(Arc{.length_px = 0.8 * static_cast<double>(chain.size() * binning)});
        for (const RidgePoint& point : chain) {
            arc.points.push_back({double{point.x} * binning, double{point.y} * binning * pattern.aspect});
            arc.strength += point.strength / static_cast<double>(chain.size());
        }
    }
    const auto worth = [](const Arc& arc) { return arc.length_px * std::sqrt(arc.strength); };
    std::ranges::stable_sort(arcs, std::greater{}, worth);
    arcs.resize(std::min(arcs.size(), most_arcs));
    if (arcs.empty()) return arcs;
    std::erase_if(arcs, [least = worth(arcs.front()) / 100, worth](const Arc& arc) { return worth(arc) < least; });
    const double length_px =
        std::transform_reduce(arcs.begin(), arcs.end(), 0.0, std::plus{}, std::mem_fn(&Arc::length_px));
    for (Arc& arc : arcs) {
        const size_t all = arc.points.size();
        const size_t kept = std::clamp<size_t>(static_cast<size_t>(most_points * arc.length_px / length_px), 6, all);
        for (size_t i = 0; i < kept; ++i) arc.points[i] = arc.points[(2 * i + 1) * all / (2 * kept)];
        arc.points.resize(kept);
    }
    return arcs;
}

PixelPosition common_centre(std::span<const Arc> arcs) {
    constexpr size_t most_tried = 30;
    std::pair<double, PixelPosition> best{-1, {}};
    for (const Arc& own : arcs.first(std::min(arcs.size(), most_tried))) {
        Circles alone;
        alone.add(own, 1);
        PixelPosition place = alone.middle();
        for (int round = 0; round < 3; ++round) {
            Circles all;
            double support = 0;
            for (const Arc& arc : arcs) {
                const double fit = goes_round(arc, place);
                support += fit * arc.length_px;
                all.add(arc, fit * fit);
            }
            if (support > best.first) best = {support, place};
            place = all.middle();
        }
    }
    return best.second;
}

}  // namespace beambroker::powder
