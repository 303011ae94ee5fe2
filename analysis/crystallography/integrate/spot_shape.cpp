#include "analysis/crystallography/integrate/spot_shape.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include <Eigen/Cholesky>

namespace beambroker::integration {
namespace {

/// Real spots have longer tails than a Gaussian, of which 3 would hold as much.
constexpr double sigmas_in_region = 3.5;
constexpr double longest_half_axis_px = 30;
constexpr double least_signal_to_noise = 5;
/// Beyond this, spots differ more by their own shapes than by their noise.
constexpr double full_signal_to_noise = 15;

/// The mean and the second moments of a spot's counts, from its prediction.
struct Spread {
    PixelPosition predicted;
    double weight = 0;
    double x = 0, y = 0;
    double xx = 0, xy = 0, yy = 0;
};

std::optional<Spread> spread_of(const MeasuredSpot& spot, double gain) {
    const RegionSums& sums = spot.moments.sums;
    if (sums.quality != RegionSums::Quality::good) return std::nullopt;
    const double level = static_cast<double>(sums.ring_counts) / static_cast<double>(sums.ring_weight);
    std::array<double, RegionMoments::terms> net{};
    for (size_t term = 0; term < net.size(); ++term) {
        net.at(term) = static_cast<double>(spot.moments.of_counts[term]) -
                       level * static_cast<double>(spot.moments.of_pixels[term]);
    }
    const double under = std::max(level, 0.0) * sums.pixels;
    const double variance =
        gain * (std::max(net[0], 0.0) + under + under * sums.pixels / static_cast<double>(sums.ring_weight));
    if (!(net[0] > least_signal_to_noise * std::sqrt(variance))) return std::nullopt;

    const double x = net[1] / net[0];
    const double y = net[2] / net[0];
    const double origin_x = std::floor(spot.window.x_px) + 0.5 - spot.predicted.x;
    const double origin_y = std::floor(spot.window.y_px) + 0.5 - spot.predicted.y;
    return Spread{spot.predicted,
                  1 / (variance / (net[0] * net[0]) + 1 / (full_signal_to_noise * full_signal_to_noise)),
                  x + origin_x,
                  y + origin_y,
                  net[3] / net[0] + (2 * x + origin_x) * origin_x,
                  net[4] / net[0] + x * origin_y + y * origin_x + origin_x * origin_y,
                  net[5] / net[0] + (2 * y + origin_y) * origin_y};
}

/// Least squares for several quantities at once. Every term but the first is drawn towards 0 as by one more spot.
template <size_t terms, size_t quantities>
class SmoothFit {
public:
    using Terms = std::array<double, terms>;

    void add(const Terms& at, const std::array<double, quantities>& values, double weight) {
        const Eigen::Map<const Eigen::Vector<double, terms>> row{at.data()};
        normal_ += weight * row * row.transpose();
        right_ += weight * row * Eigen::Map<const Eigen::RowVector<double, quantities>>{values.data()};
        ++count_;
    }

    /// With only the first `used` terms.
    std::array<Terms, quantities> solve(Eigen::Index used) const {
        std::array<Terms, quantities> factors{};
        if (used == 0) return factors;
        Eigen::MatrixXd normal = normal_.topLeftCorner(used, used);
        normal.diagonal().tail(used - 1).array() += normal_(0, 0) / count_;
        const Eigen::MatrixXd solution = normal.ldlt().solve(Eigen::MatrixXd{right_.topRows(used)});
        for (Eigen::Index i = 0; Terms & of_quantity : factors)
            std::copy_n(solution.col(i++).data(), used, of_quantity.begin());
        return factors;
    }

private:
    Eigen::Matrix<double, terms, terms> normal_ = Eigen::Matrix<double, terms, terms>::Zero();
    Eigen::Matrix<double, terms, quantities> right_ = Eigen::Matrix<double, terms, quantities>::Zero();
    double count_ = 0;
};

template <class Terms>
double value_at(const Terms& at, const Terms& factors) {
    return std::inner_product(at.begin(), at.end(), factors.begin(), 0.0);
}

}  // namespace

SpotShape::SpotShape(std::span<const MeasuredSpot> spots, PixelPosition beam_center, double least_radius_px,
                     double gain)
    : beam_center_{beam_center}, least_radius_px_{least_radius_px} {
    std::vector<Spread> spreads;
    double squared_reaches = 0;
    for (const MeasuredSpot& spot : spots) {
        const std::optional<Spread> spread = spread_of(spot, gain);
        if (!spread) continue;
        spreads.push_back(*spread);
        const double reach_px = std::hypot(spot.predicted.x - beam_center.x, spot.predicted.y - beam_center.y);
        greatest_reach_px_ = std::max(greatest_reach_px_, reach_px);
        squared_reaches += reach_px * reach_px;
    }
    const size_t count = spreads.size();
    if (count < 3) return;
    usual_reach_px_ = std::max(std::sqrt(squared_reaches / static_cast<double>(count)), 1.0);

    std::vector<Bearing> bearings;
    bearings.reserve(count);
    SmoothFit<most_terms, 2> shifts;
    for (Spread& spot : spreads) {
        const Bearing& at = bearings.emplace_back(bearing_of(spot.predicted));
        const double c = at.out_x;
        const double s = at.out_y;
        spot = {spot.predicted,
                spot.weight,
                c * spot.x + s * spot.y,
                c * spot.y - s * spot.x,
                c * c * spot.xx + 2 * c * s * spot.xy + s * s * spot.yy,
                c * s * (spot.yy - spot.xx) + (c * c - s * s) * spot.xy,
                s * s * spot.xx - 2 * c * s * spot.xy + c * c * spot.yy};
        shifts.add(at.for_shift, {spot.x, spot.y}, spot.weight);
    }
    // Some ten spots for each term.
    shift_px_ = shifts.solve(count < 20 ? 0 : count < 70 ? 2 : Eigen::Index{most_terms});

    SmoothFit<most_terms, 3> spread_fit;
    for (size_t i = 0; i < count; ++i) {
        const Spread& spot = spreads[i];
        const double x = value_at(bearings[i].for_shift, shift_px_[0]);
        const double y = value_at(bearings[i].for_shift, shift_px_[1]);
        spread_fit.add(
            bearings[i].for_spread,
            {spot.xx - (2 * spot.x - x) * x, spot.xy - x * spot.y - y * spot.x + x * y, spot.yy - (2 * spot.y - y) * y},
            spot.weight);
    }
    spread_px2_ = spread_fit.solve(count < 12 ? 1 : count < 40 ? 2 : 4);

    std::vector<float> lengths_px(count);
    std::ranges::transform(spreads, lengths_px.begin(),
                           [&](const Spread& spot) { return region_at(spot.predicted).long_px; });
    const auto tenth = lengths_px.begin() + static_cast<std::ptrdiff_t>(count / 10);
    std::ranges::nth_element(lengths_px, tenth, std::greater{});
    long_px_ = *tenth;
}

SpotShape::Bearing SpotShape::bearing_of(PixelPosition place) const {
    const double across = place.x - beam_center_.x;
    const double down = place.y - beam_center_.y;
    const double reach_px = std::sqrt(across * across + down * down);
    const double c = reach_px > 0 ? across / reach_px : 1;
    const double s = reach_px > 0 ? down / reach_px : 0;
    // Nothing is known beyond the outermost spot.
    const double r = std::min(reach_px, greatest_reach_px_) / usual_reach_px_;
    const double cos_twice = c * c - s * s;
    const double sin_twice = 2 * c * s;
    return {c,
            s,
            {1, r, r * r, r * c, r * s, r * cos_twice, r * sin_twice},
            {1, r * r, r * r * cos_twice, r * r * sin_twice}};
}

Ellipse SpotShape::region_at(PixelPosition predicted) const {
    const Bearing at = bearing_of(predicted);
    const double radial = value_at(at.for_spread, spread_px2_[0]);
    const double mixed = value_at(at.for_spread, spread_px2_[1]);
    const double tangential = value_at(at.for_spread, spread_px2_[2]);
    const double half_difference = (radial - tangential) / 2;
    const double half_gap = std::sqrt(half_difference * half_difference + mixed * mixed);
    const auto half_axis_px = [&](double variance) {
        const double wanted_px = sigmas_in_region * std::sqrt(std::max(variance, 0.0));
        return static_cast<float>(std::max(std::min(wanted_px, longest_half_axis_px), least_radius_px_));
    };
    const double cos_twice = half_gap > 0 ? std::clamp(half_difference / half_gap, -1.0, 1.0) : 1;
    const double long_radial = std::sqrt((1 + cos_twice) / 2);
    const double long_tangential = std::copysign(std::sqrt((1 - cos_twice) / 2), mixed);
    const double out_px = value_at(at.for_shift, shift_px_[0]);
    const double round_px = value_at(at.for_shift, shift_px_[1]);
    return {static_cast<float>(predicted.x + out_px * at.out_x - round_px * at.out_y),
            static_cast<float>(predicted.y + out_px * at.out_y + round_px * at.out_x),
            half_axis_px((radial + tangential) / 2 + half_gap),
            half_axis_px((radial + tangential) / 2 - half_gap),
            static_cast<float>(long_radial * at.out_x - long_tangential * at.out_y),
            static_cast<float>(long_radial * at.out_y + long_tangential * at.out_x)};
}

}  // namespace beambroker::integration
