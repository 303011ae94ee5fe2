#include "analysis/powder/ring_profiles.hpp"

#include <numbers>

#include <Eigen/Cholesky>

#include "core/median.hpp"

namespace beambroker::powder {
namespace {

constexpr double sector_px = 40;
constexpr double narrowest_px = 0.6;

/// Least squares for a level, a slope, a Gaussian, and that one's changes with its place and its width.
class SectorFit {
public:
    using Terms = Eigen::Vector<double, 5>;
    struct Peak {
        double height, height_error;
        double shift, shift_error;  ///< in widths
        double widening;
    };

    void add(PixelPosition place, double widths, double value) {
        const double bell = std::exp(-widths * widths / 2);
        const Terms terms{1, widths, bell, widths * bell, (widths * widths - 1) * bell};
        normal_.noalias() += terms * terms.transpose();
        right_ += value * terms;
        squares_ += value * value;
        middle_ = {middle_.x + bell * place.x, middle_.y + bell * place.y};
    }

    PixelPosition middle() const { return {middle_.x / normal_(0, 2), middle_.y / normal_(0, 2)}; }

    /// Nothing if its pixels do not lie on both sides of the ring.
    std::optional<Peak> peak() const {
        const double pixels = normal_(0, 0);
        if (pixels < 30 || std::abs(normal_(0, 1)) > 0.5 * pixels) return std::nullopt;
        const auto solver = normal_.ldlt();
        const Terms fit = solver.solve(right_);
        const double noise = std::max(squares_ - fit.dot(right_), 1e-12 * squares_) / (pixels - 5);
        const auto error_of = [&](int term) { return std::sqrt(noise * solver.solve(Terms::Unit(term))[term]); };
        if (!(error_of(2) >= 0)) return std::nullopt;
        return Peak{fit[2], error_of(2), fit[3] / fit[2], error_of(3) / fit[2], fit[4] / fit[2]};
    }

private:
    Eigen::Matrix<double, 5, 5> normal_ = Eigen::Matrix<double, 5, 5>::Zero();
    Terms right_ = Terms::Zero();
    double squares_ = 0;
    PixelPosition middle_;
};

struct RingWindow {
    double width_px;
    bool is_measured = false;  ///< that width
    std::vector<SectorFit> sectors;
};

void gather(const Pattern& pattern, const Rings& rings, const Pose& pose, std::span<RingWindow> windows) {
    for (RingWindow& window : windows) window.sectors.clear();
    size_t ring = 0;
    for (size_t y = 0, pixel = 0; y < pattern.height; ++y) {
        for (size_t x = 0; x < pattern.width; ++x, ++pixel) {
            if (!std::isfinite(pattern.values[pixel])) continue;
            const PixelPosition place{static_cast<double>(x) + 0.5, (static_cast<double>(y) + 0.5) * pattern.aspect};
            const auto [tan_theta, per_px] = pose.at(place);
            if (2 * std::abs(tan_theta - rings.tan_theta[ring]) > rings.gap_at(ring)) ring = rings.nearest(tan_theta);
            RingWindow& window = windows[ring];
            const double width = window.width_px * per_px;
            const double off = tan_theta - rings.tan_theta[ring];
            // Nearer than that, a neighbour's flank would pull it aside.
            if (rings.gap_at(ring) < 6.5 * width || std::abs(off) > std::min(4.5 * width, rings.gap_at(ring) / 2))
                continue;
            if (window.sectors.empty())
                window.sectors.resize(static_cast<size_t>(
                    std::clamp(2 * std::numbers::pi * tan_theta / per_px / sector_px, 8.0, 2000.0)));
            const double turn =
                std::atan2(static_cast<float>(place.y - pose.centre.y), static_cast<float>(place.x - pose.centre.x)) /
                    (2 * std::numbers::pi) +
                1;
            window
                .sectors[static_cast<size_t>(turn * static_cast<double>(window.sectors.size())) % window.sectors.size()]
                .add(place, off / width, pattern.values[pixel]);
        }
    }
}

/// Adds a mark for each sector that shows the ring, and brings the window's width nearer to the ring's.
RingSeen measure(size_t ring, RingWindow& window, const Pose& pose, std::vector<Arc>& marks,
                 std::vector<size_t>& rings_of_marks) {
    constexpr double least_error_px = 0.03;
    RingSeen seen{ring};
    std::vector<double> widenings;
    for (const SectorFit& sector : window.sectors) {
        const std::optional<SectorFit::Peak> peak = sector.peak();
        if (!peak) continue;
        ++seen.sectors;
        seen.height += peak->height;
        seen.height_error += peak->height_error * peak->height_error;
        if (!(peak->height > 4 * peak->height_error && std::abs(peak->shift) < 1.5)) continue;
        ++seen.measured;
        widenings.push_back(peak->widening);
        const PixelPosition middle = sector.middle();
        const auto [tan_theta, per_px] = pose.at(middle);
        const double error_px = peak->shift_error * window.width_px;
        marks.push_back({{middle},
                         1 / (1 + error_px * error_px / (least_error_px * least_error_px)),
                         tan_theta - peak->shift * window.width_px * per_px});
        rings_of_marks.push_back(ring);
    }
    seen.height /= static_cast<double>(std::max<size_t>(seen.sectors, 1));
    seen.height_error = std::sqrt(seen.height_error) / static_cast<double>(std::max<size_t>(seen.sectors, 1));
    window.is_measured = widenings.size() >= 3;
    if (window.is_measured)
        window.width_px = std::max(window.width_px * std::clamp(1 + median(widenings), 0.5, 2.0), narrowest_px);
    return seen;
}

}  // namespace

Refined refine_on_pixels(const Pattern& pattern, const Rings& rings, Pose pose, double grain_px) {
    constexpr int rounds = 4;
    std::vector<RingWindow> windows(rings.tan_theta.size(), {std::max(0.8 * grain_px, 1.2)});
    Refined refined{pose};
    for (int round = 0; round < rounds; ++round) {
        gather(pattern, rings, refined.pose, windows);
        std::vector<Arc> marks;
        std::vector<size_t> rings_of_marks;
        std::vector<RingSeen> seen;
        std::vector<double> widths_px;
        for (RingWindow& window : windows) {
            seen.push_back(measure(seen.size(), window, refined.pose, marks, rings_of_marks));
            if (window.is_measured) widths_px.push_back(window.width_px);
        }
        if (marks.size() < 12 || widths_px.empty()) return {refined.pose};
        for (const double usual_px = median(widths_px); RingWindow & window : windows) {
            if (!window.is_measured) window.width_px = std::max(usual_px, round > 0 ? window.width_px : 0);
        }
        std::vector<double> misses_px(marks.size());
        const auto scatter_px = [&] {
            for (size_t i = 0; i < marks.size(); ++i) {
                const auto [tan_theta, per_px] = refined.pose.at(marks[i].points.front());
                misses_px[i] = (tan_theta - marks[i].tan_theta) / per_px;
            }
            std::vector<double> sizes(misses_px.size());
            std::ranges::transform(misses_px, sizes.begin(), [](double miss) { return std::abs(miss); });
            return 1.48 * median(sizes);
        };
        refined.pose = fit_pose(refined.pose, marks, 3 * scatter_px() + 0.05, 15).pose;
        refined.scatter_px = scatter_px();
        for (size_t i = 0; i < marks.size(); ++i)
            seen[rings_of_marks[i]].miss_px += misses_px[i] / static_cast<double>(seen[rings_of_marks[i]].measured);
        std::erase_if(seen, [](const RingSeen& one) { return one.sectors < 3; });
        refined.rings = std::move(seen);
    }
    return refined;
}

}  // namespace beambroker::powder
