#pragma once

#include <cstdint>

namespace beambroker::integration {

/// An ellipse on the detector, whose pixels are those with their centres in it.
struct Ellipse {
    /// Where regions overlap, a pixel is summed for the one of higher rank, and among equals for the one that it is
    /// deeper in.
    enum class Rank : uint32_t { none, unseen, seen };

    float x_px;
    float y_px;
    float long_px;  ///< half of each axis
    float short_px;
    float long_x = 1;  ///< the long axis' direction
    float long_y = 0;
    Rank rank = Rank::none;
};

/// A pixel counts as 1 where the background is taken to be flat, and otherwise as its ring's level.
struct RegionSums {
    enum class Quality : int32_t { good, overloaded, unusable };
    static constexpr int sectors = 8;

    int64_t counts;
    int64_t weight;
    int64_t ring_counts;
    int64_t ring_weight;
    int32_t pixels;
    Quality quality;
    float ring_sectors[sectors];  // NOLINT(modernize-avoid-c-arrays): as in a Reflection
};

/// Sums of 1, x, y, xx, xy and yy over a region's pixels, counted from the pixel that has its centre.
struct RegionMoments {
    static constexpr int terms = 6;

    RegionSums sums;
    int64_t of_counts[terms];  // NOLINT(modernize-avoid-c-arrays): the device fills them
    int64_t of_pixels[terms];  // NOLINT(modernize-avoid-c-arrays)
};

}  // namespace beambroker::integration
