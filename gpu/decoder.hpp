#pragma once

#include "core/chunk.hpp"
#include "gpu/memory.hpp"
#include "gpu/stream.hpp"

namespace beambroker::gpu {

/// Turns chunks into images in device memory. Bitshuffle-LZ4 crosses the bus compressed; the other encodings, and
/// any chunk that the device fails on, are decoded on the host. Buffers grow to the largest frame seen.
class Decoder {
public:
    explicit Decoder(const Stream& stream) : stream_{stream} {}

    /// Queues the work. The image is there for what is queued after it, until the next call, but may be wrong until it
    /// is confirmed. A chunk in pinned memory is uploaded from where it is. Throws CorruptChunk.
    void* start(ByteSpan chunk, const ChunkFormat& format, std::span<const uint32_t> found_offsets = {});
    /// Waits for the stream. False if the device refused the chunk: the host's image is then queued in its place.
    bool confirm(ByteSpan chunk, const ChunkFormat& format);

private:
    /// Where the kernel finds them.
    struct Places {
        const uint8_t* chunk;
        const Block* blocks;
    };

    void decode_on_device(ByteSpan chunk, const ChunkFormat& format, std::span<const uint32_t> found_offsets);
    void decode_on_host(ByteSpan chunk, const ChunkFormat& format);
    Places upload_and_locate(ByteSpan chunk, const ChunkFormat& format, std::span<const uint32_t> found_offsets);
    const Block* pin_blocks();
    const Block* upload_blocks();

    const Stream& stream_;
    ChunkLayout layout_;
    ChunkDecoder host_decoder_;
    PinnedArray<uint8_t> staging_;
    PinnedArray<uint32_t> refused_{1};
    PinnedArray<Block> host_blocks_;
    DeviceArray<Block> blocks_;
    DeviceArray<uint8_t> compressed_;
    DeviceArray<uint8_t> image_;
    bool busy_ = false;  // the stream may still be reading the pinned arrays
};

}  // namespace beambroker::gpu
