#include "gpu/decoder.hpp"

#include <algorithm>

#include "gpu/bslz4.hpp"
#include "gpu/fallback.hpp"

namespace beambroker::gpu {
namespace {

/// Compressed sizes vary from frame to frame; with this margin a series seldom allocates twice.
size_t with_margin(size_t bytes) {
    return bytes + bytes / 2;
}

}  // namespace

void* Decoder::decode(ByteSpan chunk, const ChunkFormat& format) {
    // Walked on the host: the lengths form a chain, which one GPU thread would follow more slowly than blocks decode.
    locate_blocks(chunk, format, layout_);
    if (image_.size() < format.decoded_bytes) {
        image_ = {};
        image_ = {stream_, format.decoded_bytes};
    }
    const auto on_host = [&] { decode_on_host(chunk, format); };
    const size_t largest_block = std::min(layout_.block_bytes, layout_.blocked_bytes);
    if (format.encoding == Encoding::bslz4 && largest_block <= max_device_block_bytes) {
        with_fallback(stream_.fallbacks(), Fallback::decode, [&] { decode_on_device(chunk, format); }, on_host);
    } else {
        on_host();
    }
    return image_.data();
}

uint8_t* Decoder::staging(size_t bytes) {
    stream_.wait();  // the last upload may still be reading it
    if (staging_.size() < bytes) {
        staging_ = {};
        staging_ = PinnedArray<uint8_t>{with_margin(bytes)};
    }
    return staging_.data();
}

void Decoder::decode_on_device(ByteSpan chunk, const ChunkFormat& format) {
    const ByteSpan table = bytes_of(layout_.blocks);
    const size_t upload_bytes = table.size() + chunk.size();
    uint8_t* const upload = staging(upload_bytes);
    std::ranges::copy(table, upload);
    std::ranges::copy(chunk, upload + table.size());
    if (compressed_.size() < upload_bytes) {
        compressed_ = {};
        compressed_ = {stream_, with_margin(upload_bytes)};
    }
    stream_.copy(compressed_.data(), upload, upload_bytes);

    *refused_.data() = 0;
    decode_bslz4(stream_,
                 {.bytes = compressed_.data() + table.size(),
                  .size = static_cast<uint32_t>(chunk.size()),
                  .blocks = reinterpret_cast<const Block*>(compressed_.data()),
                  .block_count = static_cast<uint32_t>(layout_.blocks.size()),
                  .block_bytes = static_cast<uint32_t>(std::min(layout_.block_bytes, layout_.blocked_bytes)),
                  .blocked_bytes = static_cast<uint32_t>(layout_.blocked_bytes),
                  .tail_bytes = static_cast<uint32_t>(layout_.tail_bytes)},
                 format.element_bytes, image_.data(), refused_.data());
    stream_.wait();
    if (*refused_.data() != 0) throw Error{"a block is not valid LZ4"};
}

void Decoder::decode_on_host(ByteSpan chunk, const ChunkFormat& format) {
    uint8_t* const pixels = staging(format.decoded_bytes);
    host_decoder_.decode(chunk, format, pixels);
    stream_.copy(image_.data(), pixels, format.decoded_bytes);
}

}  // namespace beambroker::gpu
