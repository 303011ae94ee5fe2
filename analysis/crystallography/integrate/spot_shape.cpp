#include "analysis/crystallography/integrate/spot_shape.hpp"

#include <vector>

#include <Eigen/Cholesky>

namespace beambroker::integration {
namespace {

/// Least squares for several quantities at once. Every term but the first is drawn towards 0 as by one more spot.
template <size_t terms, size_t quantities>
class SmoothFit {
public:
    using Terms = std::array<double, terms>;

    /// A negative weight takes it out again.
    void add(const Terms& at, const std::array<double, quantities>& values, double weight) {
        const Eigen::Map<const Eigen::Vector<double, terms>> row{at.data()};
        normal_.noalias() += weight * row * row.transpose();
        right_.noalias() += weight * row * Eigen::Map<const Eigen::RowVector<double, quantities>>{values.data()};
        count_ += std::copysign(1.0, weight);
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

}  // namespace

SpotShape::SpotShape(std::span<const Spread> spots, PixelPosition beam_center, const PanelMap& panels,
                     double least_radius_px)
    : beam_center_{beam_center}, least_radius_px_{least_radius_px} {
    std::vector<Spread> spreads;
    spreads.reserve(spots.size());
    double squared_reaches = 0;
    for (const Spread& spot : spots) {
        if (spot.weight == 0) continue;
        spreads.push_back(spot);
        const double reach_px = outwards_at(spot.predicted, panel_at(spot.predicted, panels)).reach_px;
        greatest_reach_px_ = std::max(greatest_reach_px_, reach_px);
        squared_reaches += reach_px * reach_px;
    }
    const size_t count = spreads.size();
    if (count < 3) return;
    usual_reach_px_ = std::max(std::sqrt(squared_reaches / static_cast<double>(count)), 1.0);

    std::vector<Bearing> bearings;
    bearings.reserve(count);
    SmoothFit<ShiftTerms{}.size(), 2> shifts;
    for (Spread& spot : spreads) {
        const Bearing& at = bearings.emplace_back(bearing_of(spot.predicted, panel_at(spot.predicted, panels)));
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
    shift_px_ = shifts.solve(count < 20 ? 0 : count < 70 ? 2 : 7);

    const auto about_its_middle = [&](size_t i) {
        const Spread& spot = spreads[i];
        const double x = value_at(bearings[i].for_shift, shift_px_[0]);
        const double y = value_at(bearings[i].for_shift, shift_px_[1]);
        return std::array{spot.xx - (2 * spot.x - x) * x, spot.xy - x * spot.y - y * spot.x + x * y,
                          spot.yy - (2 * spot.y - y) * y};
    };
    const Eigen::Index spread_terms = count < 12 ? 1 : count < 40 ? 2 : 4;
    SmoothFit<SpreadTerms{}.size(), 3> spread_fit;
    for (size_t i = 0; i < count; ++i) spread_fit.add(bearings[i].for_spread, about_its_middle(i), spreads[i].weight);
    spread_px2_ = spread_fit.solve(spread_terms);

    // The lit side of a shadow's edge passes for a huge spot, and a few of those would widen every region.
    bool any_stray = false;
    for (size_t i = 0; i < count; ++i) {
        const std::array own = about_its_middle(i);
        const double usual =
            value_at(bearings[i].for_spread, spread_px2_[0]) + value_at(bearings[i].for_spread, spread_px2_[2]);
        if (own[0] + own[2] <= 4 * std::max(usual, 0.0) + 4) continue;
        spread_fit.add(bearings[i].for_spread, own, -spreads[i].weight);
        any_stray = true;
    }
    if (any_stray) spread_px2_ = spread_fit.solve(spread_terms);

    std::vector<float> lengths_px(count);
    std::ranges::transform(bearings, lengths_px.begin(), [&](const Bearing& at) {
        const Variances variances = variances_at(at);
        return half_axis_px(variances.mean + variances.half_gap);
    });
    const auto tenth = lengths_px.begin() + static_cast<std::ptrdiff_t>(count / 10);
    std::ranges::nth_element(lengths_px, tenth, std::greater{});
    long_px_ = *tenth;
}

}  // namespace beambroker::integration
