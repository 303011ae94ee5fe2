#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "analysis/crystallography/integrate/region.hpp"
#include "core/geometry.hpp"

namespace beambroker::integration {

/// The mean and the second moments of a spot's counts, from its prediction.
struct Spread {
    PixelPosition predicted;
    double weight = 0;  ///< 0 if the spot tells nothing
    double x = 0, y = 0;
    double xx = 0, xy = 0, yy = 0;

    BB_HOST_DEVICE static Spread of(PixelPosition predicted, const Ellipse& window, const RegionMoments& moments,
                                    double gain) {
        constexpr double least_signal_to_noise = 5;
        constexpr double full_signal_to_noise = 15;  // beyond it, spots differ more by their shapes than by noise
        const RegionSums& sums = moments.sums;
        if (sums.quality != RegionSums::Quality::good) return {};
        const double level = static_cast<double>(sums.ring_counts) / static_cast<double>(sums.ring_weight);
        const auto net = [&](int term) {
            return static_cast<double>(moments.of_counts[term]) - level * static_cast<double>(moments.of_pixels[term]);
        };
        const double under = std::max(level, 0.0) * sums.pixels;
        const double variance =
            gain * (std::max(net(0), 0.0) + under + under * sums.pixels / static_cast<double>(sums.ring_weight));
        if (!(net(0) > least_signal_to_noise * sqrt(variance))) return {};

        const double x = net(1) / net(0);
        const double y = net(2) / net(0);
        const double origin_x = floorf(window.x_px) + 0.5 - predicted.x;
        const double origin_y = floorf(window.y_px) + 0.5 - predicted.y;
        return {predicted,
                1 / (variance / (net(0) * net(0)) + 1 / (full_signal_to_noise * full_signal_to_noise)),
                x + origin_x,
                y + origin_y,
                net(3) / net(0) + (2 * x + origin_x) * origin_x,
                net(4) / net(0) + x * origin_y + y * origin_x + origin_x * origin_y,
                net(5) / net(0) + (2 * y + origin_y) * origin_y};
    }
};

/// How one frame's spots lie round their predictions, as a smooth function of the place on the detector. It is told
/// along the radius from the beam and across it, since a mosaic crystal draws its spots out into arcs, and a band of
/// wavelengths into radial streaks. It is fitted on the host, and used on both processors.
class SpotShape {
public:
    /// With too few spots that are strong enough, every region is a disc of the least radius.
    SpotShape(std::span<const Spread> spots, PixelPosition beam_center, const PanelMap& panels, double least_radius_px);

    /// That holds all but a percent or two of a reflection that is predicted there.
    BB_HOST_DEVICE Ellipse region_at(PixelPosition predicted, const PanelMap& panels, Ellipse::Rank rank) const {
        const Panel* const panel = panel_at(predicted, panels);
        const Bearing at = bearing_of(predicted, panel);
        const Variances variances = variances_at(at);
        const double cos_twice =
            variances.half_gap > 0 ? std::clamp(variances.half_difference / variances.half_gap, -1.0, 1.0) : 1;
        const double long_radial = sqrt((1 + cos_twice) / 2);
        const double long_tangential = copysign(sqrt((1 - cos_twice) / 2), variances.mixed);
        const double out_px = value_at(at.for_shift, shift_px_[0]);
        const double round_px = value_at(at.for_shift, shift_px_[1]);
        PixelPosition middle{predicted.x + out_px * at.out_x - round_px * at.out_y,
                             predicted.y + out_px * at.out_y + round_px * at.out_x};
        if (panel != nullptr) {
            const PixelWindow& window = panel->window;
            middle = {std::clamp(middle.x, window.x + 0.1, window.right() - 0.1),
                      std::clamp(middle.y, window.y + 0.1, window.bottom() - 0.1)};
        }
        return {static_cast<float>(middle.x),
                static_cast<float>(middle.y),
                half_axis_px(variances.mean + variances.half_gap),
                half_axis_px(variances.mean - variances.half_gap),
                static_cast<float>(long_radial * at.out_x - long_tangential * at.out_y),
                static_cast<float>(long_radial * at.out_y + long_tangential * at.out_x),
                rank,
                sigma_px(variances.mean + variances.half_gap),
                sigma_px(variances.mean - variances.half_gap)};
    }

    /// Of the regions at the spots that it was made from, the half axis that a tenth exceed.
    double long_px() const { return long_px_; }

private:
    using ShiftTerms = std::array<double, 7>;
    using SpreadTerms = std::array<double, 4>;

    /// A place's direction from the beam, and the functions of it that are fitted.
    struct Bearing {
        double out_x = 1;
        double out_y = 0;
        ShiftTerms for_shift{};
        SpreadTerms for_spread{};
    };

    /// Those along an ellipse's own axes are `half_gap` from the mean.
    struct Variances {
        double mean;
        double half_difference;  ///< between the radial and the tangential
        double mixed;
        double half_gap;
    };

    template <size_t terms>
    BB_HOST_DEVICE static double value_at(const std::array<double, terms>& at,
                                          const std::array<double, terms>& factors) {
        double value = 0;
        for (size_t i = 0; i < terms; ++i) value += at[i] * factors[i];
        return value;
    }

    /// How far a place is from the beam, and which way: round the beam, and in the pixels of its panel.
    struct Outwards {
        double reach_px;
        PixelPosition round_the_beam;
        PixelPosition on_panel;
    };

    BB_HOST_DEVICE static const Panel* panel_at(PixelPosition place, const PanelMap& panels) {
        return panels.at(static_cast<uint32_t>(place.x), static_cast<uint32_t>(place.y));
    }

    BB_HOST_DEVICE static PixelPosition direction_of(double across, double down) {
        const double size = sqrt(across * across + down * down);
        return size > 0 ? PixelPosition{across / size, down / size} : PixelPosition{1, 0};
    }

    BB_HOST_DEVICE Outwards outwards_at(PixelPosition place, const Panel* panel) const {
        if (panel == nullptr) {
            const double across = place.x - beam_center_.x;
            const double down = place.y - beam_center_.y;
            const PixelPosition out = direction_of(across, down);
            return {sqrt(across * across + down * down), out, out};
        }
        const Vec3 at = panel->position_m(place.x, place.y);
        const Vec3 to_wider_angles = at.z * at - Vec3{0, 0, dot(at, at)};
        return {length(at - Vec3{0, 0, length(at)}) / length(panel->fast_m), direction_of(-at.x, -at.y),
                direction_of(dot(to_wider_angles, panel->fast_m), dot(to_wider_angles, panel->slow_m))};
    }

    BB_HOST_DEVICE Bearing bearing_of(PixelPosition place, const Panel* panel) const {
        const Outwards out = outwards_at(place, panel);
        const double c = out.round_the_beam.x;
        const double s = out.round_the_beam.y;
        // Nothing is known beyond the outermost spot.
        const double r = std::min(out.reach_px, greatest_reach_px_) / usual_reach_px_;
        const double cos_twice = c * c - s * s;
        const double sin_twice = 2 * c * s;
        return {out.on_panel.x,
                out.on_panel.y,
                {1, r, r * r, r * c, r * s, r * cos_twice, r * sin_twice},
                {1, r * r, r * r * cos_twice, r * r * sin_twice}};
    }

    BB_HOST_DEVICE Variances variances_at(const Bearing& at) const {
        const double radial = value_at(at.for_spread, spread_px2_[0]);
        const double mixed = value_at(at.for_spread, spread_px2_[1]);
        const double tangential = value_at(at.for_spread, spread_px2_[2]);
        const double half_difference = (radial - tangential) / 2;
        return {(radial + tangential) / 2, half_difference, mixed,
                sqrt(half_difference * half_difference + mixed * mixed)};
    }

    static constexpr double sigmas =
        3.5;  // real spots have longer tails than a Gaussian, of which 3 would hold as much

    BB_HOST_DEVICE float half_axis_px(double variance) const {
        const double longest_px = 30;
        const double wanted_px = sigmas * sqrt(std::max(variance, 0.0));
        return static_cast<float>(std::max(std::min(wanted_px, longest_px), least_radius_px_));
    }

    /// A narrower profile than the least would depend on where in its pixel a reflection is predicted.
    BB_HOST_DEVICE float sigma_px(double variance) const {
        const double least_px = 0.6;
        const double widest_px = half_axis_px(variance) / sigmas;
        return static_cast<float>(
            std::max(long_px_ > 0 ? std::min(sqrt(std::max(variance, 0.0)), widest_px) : widest_px, least_px));
    }

    PixelPosition beam_center_;
    double least_radius_px_;
    double long_px_ = 0;
    double usual_reach_px_ = 1;  // of the spots from the beam
    double greatest_reach_px_ = 0;
    std::array<ShiftTerms, 2> shift_px_{};     // radial and tangential
    std::array<SpreadTerms, 3> spread_px2_{};  // radial, mixed and tangential
};

}  // namespace beambroker::integration
