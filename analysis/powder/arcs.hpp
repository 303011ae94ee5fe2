#pragma once

#include "analysis/powder/pose.hpp"

namespace beambroker::powder {

/// An image of a powder's rings.
struct Pattern {
    uint32_t width = 0;
    uint32_t height = 0;
    double aspect = 1;          ///< a pixel's height over its width
    std::vector<float> values;  ///< [y, x]; NaN where it is invalid

    /// Means of squares of pixels. One that lacks half of its pixels is NaN.
    Pattern binned(uint32_t side) const;
};

/// The longest and strongest smooth ridges, as they look with that binning.
std::vector<Arc> find_arcs(const Pattern& pattern, uint32_t binning);

/// About where the arcs that are concentric have their middle.
PixelPosition common_centre(std::span<const Arc> arcs);

}  // namespace beambroker::powder
