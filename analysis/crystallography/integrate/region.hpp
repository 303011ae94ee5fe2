#pragma once

#include <cstdint>

#include "core/host_device.hpp"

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
    float long_sigma_px = 1;  ///< of the Gaussian profile that a reflection in it is expected to have
    float short_sigma_px = 1;
};

/// The weight of a place where a reflection has that share of its greatest height. It is p / (b + I·p) for a peak
/// of 2.5 times the background, and serves from no signal to ten times that with little loss.
BB_HOST_DEVICE inline float emphasis_at(float height) {
    return 3.5F * height / (1 + 2.5F * height);
}

/// Sums over a region, of its profile's height h and its emphasis e. These are whole numbers, so that their order does
/// not matter.
struct ProfileSums {
    static constexpr float peak = 1024;

    int64_t h, e, eh, ee, eeh;
    int64_t counts;  ///< each times e
    int64_t weight;  ///< likewise

    BB_HOST_DEVICE void add(float share_of_peak, int64_t value, uint32_t level) {
        const auto height = static_cast<int32_t>(peak * share_of_peak);
        const auto emphasis = static_cast<int32_t>(peak * emphasis_at(share_of_peak));
        const int32_t squared = emphasis * emphasis;
        h += height;
        e += emphasis;
        eh += int64_t{emphasis} * height;
        ee += squared;
        eeh += int64_t{squared} * height;
        counts += emphasis * value;
        weight += int64_t{emphasis} * level;
    }
};

/// A pixel counts as 1 where the background is taken to be flat, and otherwise as its ring's level.
struct RegionSums {
    enum class Quality : int32_t { good, overloaded, unusable };
    static constexpr int sectors = 8;

    int64_t counts;
    int64_t weight;
    ProfileSums profile;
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
