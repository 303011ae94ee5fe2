#pragma once

#include "core/pixel_tally.hpp"
#include "gpu/stream.hpp"

namespace beambroker::gpu {

/// Asks for masked and no-data pixels to be overwritten with the blank value, and for all to be tallied.
struct Classification {
    /// Warps add to different tallies, so that they do not wait for each other.
    static constexpr unsigned tally_count = 32;

    PixelRange range;
    const uint8_t* mask = nullptr;  ///< pixel i is bit i % 8 of byte i / 8; null if none is masked
    PixelTally* tallies = nullptr;  ///< null if nothing is asked for
};

/// Queues it as a pass of its own over an image in device memory.
void classify(const Stream& stream, const Classification& task, void* image, size_t element_bytes, uint32_t pixels);

}  // namespace beambroker::gpu
