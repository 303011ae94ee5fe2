#pragma once

#include <cstdint>

#include "core/chunk.hpp"
#include "gpu/stream.hpp"

namespace beambroker::gpu {

/// A block is decoded in shared memory. From Ampere on, that has room for this much and its compressed form.
constexpr size_t max_device_block_bytes = size_t{48} * 1024;

/// No valid LZ4 block is longer.
constexpr size_t lz4_bound(size_t decoded_bytes) {
    return decoded_bytes + decoded_bytes / 255 + 16;
}

/// A bitshuffle-LZ4 chunk in device or pinned memory, whose framing `locate_blocks` has checked.
struct DeviceChunk {
    const uint8_t* bytes;  ///< read in aligned pieces of 16 bytes, from its first
    uint32_t size;
    const Block* blocks;
    uint32_t block_count;
    uint32_t block_bytes;  ///< at most max_device_block_bytes
    uint32_t blocked_bytes;
    uint32_t tail_bytes;
    uint32_t longest_block;  ///< compressed; at most lz4_bound(block_bytes)
};

/// Queues the decoding of `chunk` into `image`. A block that is not valid LZ4 sets `*refused` to 1; whatever its
/// bytes are, nothing outside that block is read or written. False, with nothing queued, if the device has too little
/// shared memory for these blocks.
bool decode_bslz4(const Stream& stream, const DeviceChunk& chunk, size_t element_bytes, uint8_t* image,
                  uint32_t* refused);

}  // namespace beambroker::gpu
