#pragma once

#include "analysis/beam/sums.hpp"
#include "core/geometry.hpp"

namespace beambroker::beam {

/// A detector of several panels or with a distortion, as the sample sees it on one flat screen that faces the beam. The
/// screen ends at 45° from the beam.
class FlatView {
public:
    /// The geometry has a distance and a pixel size.
    FlatView(Geometry geometry, uint32_t width, uint32_t height);

    const Geometry& screen() const { return screen_; }
    Sums of(const Sums& sums) const;
    /// The index of the screen's pixel that has this one of the detector's, if any has.
    std::optional<size_t> pixel_for(uint32_t x, uint32_t y) const;
    /// The beam centre that the detector must be given, if the beam meets the screen there.
    PixelPosition beam_center(PixelPosition on_screen) const;

private:
    std::optional<PixelPosition> place_of(double x_px, double y_px) const;

    Geometry geometry_;
    Geometry screen_;
    uint32_t width_ = 1;
    uint32_t height_ = 1;
};

}  // namespace beambroker::beam
