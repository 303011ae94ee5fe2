#pragma once

#include <cstdint>
#include <vector>

namespace beambroker::beam {

/// What one pixel has seen. Nothing overflows in fewer than 2³¹ frames.
struct PixelSums {
    int64_t counts = 0;      ///< over the valid frames; where the pixel stood out, its neighbours' level instead
    uint32_t valid = 0;      ///< frames
    uint32_t stood_out = 0;  ///< frames in which it was saturated, or far above its neighbours

    void operator+=(const PixelSums& other) {
        counts += other.counts;
        valid += other.valid;
        stood_out += other.stood_out;
    }
    bool operator==(const PixelSums&) const = default;
};

/// Frames added up. All sums are integers, so they do not depend on the order or on the kind of processor.
struct Sums {
    uint32_t width = 0;
    uint32_t height = 0;
    uint64_t frames = 0;
    std::vector<PixelSums> pixels;  ///< [y, x]; empty while there are no frames

    /// Adds the frames of another worker or machine. Throws if both have frames, and their sizes differ.
    void merge(Sums other);

    bool operator==(const Sums&) const = default;
};

}  // namespace beambroker::beam
