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

    /// The image is there for work queued on the stream, until the next call. Throws CorruptChunk.
    void* decode(ByteSpan chunk, const ChunkFormat& format);

private:
    void decode_on_device(ByteSpan chunk, const ChunkFormat& format);
    void decode_on_host(ByteSpan chunk, const ChunkFormat& format);
    uint8_t* staging(size_t bytes);

    const Stream& stream_;
    ChunkLayout layout_;
    ChunkDecoder host_decoder_;
    PinnedArray<uint8_t> staging_;
    PinnedArray<uint32_t> refused_{1};
    DeviceArray<uint8_t> compressed_;
    DeviceArray<uint8_t> image_;
};

}  // namespace beambroker::gpu
