#pragma once

#include <array>
#include <span>
#include <vector>

#include "analysis/crystallography/integrate/region.hpp"
#include "core/geometry.hpp"

namespace beambroker::integration {

/// A spot that was found, with the reflection that was predicted for it.
struct MeasuredSpot {
    PixelPosition predicted;
    Ellipse window;
    RegionMoments moments;
};

/// How one frame's spots lie round their predictions, as a smooth function of the place on the detector. It is told
/// along the radius from the beam and across it, since a mosaic crystal draws its spots out into arcs, and a band of
/// wavelengths into radial streaks.
class SpotShape {
public:
    /// With too few spots that are strong enough, every region is a disc of the least radius.
    SpotShape(std::span<const MeasuredSpot> spots, PixelPosition beam_center, double least_radius_px, double gain);

    /// That holds all but a percent or two of a reflection that is predicted there.
    Ellipse region_at(PixelPosition predicted) const;
    /// Of the regions at the spots that it was made from, the half axis that a tenth exceed.
    double long_px() const { return long_px_; }

private:
    static constexpr size_t most_terms = 7;
    using Terms = std::array<double, most_terms>;

    /// A place's direction from the beam, and the functions of it that are fitted.
    struct Bearing {
        double out_x = 1;
        double out_y = 0;
        Terms for_shift{};
        Terms for_spread{};
    };
    Bearing bearing_of(PixelPosition place) const;

    PixelPosition beam_center_;
    double least_radius_px_;
    double long_px_ = 0;
    double usual_reach_px_ = 1;  // of the spots from the beam
    double greatest_reach_px_ = 0;
    std::array<Terms, 2> shift_px_{};    // radial and tangential
    std::array<Terms, 3> spread_px2_{};  // radial, mixed and tangential
};

}  // namespace beambroker::integration
