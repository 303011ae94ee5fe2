#include "gpu/decoder.hpp"

#include <algorithm>

#include "core/simd.hpp"
#include "gpu/bslz4.hpp"
#include "gpu/fallback.hpp"

namespace beambroker::gpu {
namespace {

/// Up to this size, the kernel reads a chunk from the host's memory sooner than the driver would have copied it.
constexpr size_t most_bytes_read_in_place = 600'000;

/// Compressed sizes vary from frame to frame; with this margin a series seldom allocates twice.
size_t with_margin(size_t bytes) {
    return bytes + bytes / 2;
}

bool is_for_device(ByteSpan chunk, const ChunkFormat& format) {
    constexpr size_t block_size_at = 8;
    if (format.encoding != Encoding::bslz4 || chunk.size() < block_size_at + sizeof(uint32_t)) return false;
    const size_t block_bytes = load_big_endian<uint32_t>(chunk.data() + block_size_at);
    return std::min(block_bytes, format.decoded_bytes) <= max_device_block_bytes;
}

}  // namespace

void* Decoder::start(ByteSpan chunk, const ChunkFormat& format, std::span<const uint32_t> found_offsets) {
    if (std::exchange(busy_, true)) stream_.wait();
    *refused_.data() = 0;
    make_room(image_, format.decoded_bytes, format.decoded_bytes, stream_);
    const auto on_host = [&] { decode_on_host(chunk, format); };
    if (is_for_device(chunk, format)) {
        with_fallback(
            stream_.fallbacks(), Fallback::decode, [&] { decode_on_device(chunk, format, found_offsets); }, on_host);
    } else {
        on_host();
    }
    return image_.data();
}

bool Decoder::confirm(ByteSpan chunk, const ChunkFormat& format) {
    stream_.wait();
    busy_ = std::exchange(*refused_.data(), 0) != 0;
    if (!busy_) return true;
    with_fallback(
        stream_.fallbacks(), Fallback::decode, [] { throw Error{"a block is not valid LZ4"}; },
        [&] { decode_on_host(chunk, format); });
    return false;
}

/// The blocks are located on the host: their lengths form a chain, which one GPU thread would follow more slowly than
/// the blocks decode.
Decoder::Places Decoder::upload_and_locate(ByteSpan chunk, const ChunkFormat& format,
                                           std::span<const uint32_t> found_offsets) {
    const auto* pinned = static_cast<const uint8_t*>(seen_from_device(chunk.data()));
    if (chunk.size() <= most_bytes_read_in_place) {
        recall_blocks(found_offsets, chunk, format, layout_);
        if (pinned != nullptr && reinterpret_cast<uintptr_t>(pinned) % sizeof(uint4) == 0)
            return {pinned, pin_blocks()};
        make_room(staging_, chunk.size() + padding_bytes, with_margin(chunk.size()) + padding_bytes);
        std::ranges::copy(chunk, staging_.data());
        return {staging_.data(), pin_blocks()};
    }
    make_room(compressed_, chunk.size(), with_margin(chunk.size()), stream_);
    if (pinned != nullptr) {
        // If the list followed the chunk later, it would wait for the chunks of all other workers.
        recall_blocks(found_offsets, chunk, format, layout_);
        const Block* const blocks = upload_blocks();
        stream_.copy(compressed_.data(), chunk.data(), chunk.size());
        return {compressed_.data(), blocks};
    }
    // A step stays in the core's cache for the walk, and a piece is on the bus while the next is staged.
    constexpr size_t step_bytes = size_t{128} * 1024;
    constexpr size_t piece_bytes = 1'000'000;
    make_room(staging_, chunk.size(), with_margin(chunk.size()));
    size_t staged = 0;
    size_t sent = 0;
    const auto stage_past = [&](size_t offset) {
        const size_t end = std::min((offset / step_bytes + 1) * step_bytes, chunk.size());
        copy_past_cache(staging_.data() + staged, chunk.data() + staged, end - staged);
        staged = end;
        if (staged - sent >= piece_bytes || staged == chunk.size()) {
            stream_.copy(compressed_.data() + sent, staging_.data() + sent, staged - sent);
            sent = staged;
        }
        return staged;
    };
    locate_blocks(chunk, format, layout_, stage_past);
    if (staged < chunk.size()) stage_past(chunk.size());
    return {compressed_.data(), upload_blocks()};
}

const Block* Decoder::pin_blocks() {
    make_room(host_blocks_, layout_.blocks.size() + 1, layout_.blocks.size() + 1);
    std::ranges::copy(layout_.blocks, host_blocks_.data());
    return host_blocks_.data();
}

const Block* Decoder::upload_blocks() {
    make_room(blocks_, layout_.blocks.size() + 1, layout_.blocks.size() + 1, stream_);
    stream_.copy(blocks_.data(), pin_blocks(), layout_.blocks.size() * sizeof(Block));
    return blocks_.data();
}

void Decoder::decode_on_device(ByteSpan chunk, const ChunkFormat& format, std::span<const uint32_t> found_offsets) {
    uint64_t* const mark = stream_.take_mark();  // a kernel before the upload would have it wait for the device
    const auto [bytes, blocks] = upload_and_locate(chunk, format, found_offsets);
    stream_.mark(mark);
    const size_t count = layout_.blocks.size();
    const size_t block_bytes = std::min(layout_.block_bytes, layout_.blocked_bytes);
    const uint32_t longest = count == 0 ? 0 : std::ranges::max(layout_.blocks, {}, &Block::size).size;
    if (longest > lz4_bound(block_bytes)) throw Error{"a block is not valid LZ4"};

    const bool queued = decode_bslz4(stream_,
                                     {.bytes = bytes,
                                      .size = static_cast<uint32_t>(chunk.size()),
                                      .blocks = blocks,
                                      .block_count = static_cast<uint32_t>(count),
                                      .block_bytes = static_cast<uint32_t>(block_bytes),
                                      .blocked_bytes = static_cast<uint32_t>(layout_.blocked_bytes),
                                      .tail_bytes = static_cast<uint32_t>(layout_.tail_bytes),
                                      .longest_block = longest},
                                     format.element_bytes, image_.data(), refused_.data());
    if (!queued) decode_on_host(chunk, format);
}

void Decoder::decode_on_host(ByteSpan chunk, const ChunkFormat& format) {
    stream_.wait();  // an upload may still be reading the staging array
    if (format.encoding == Encoding::raw && chunk.size() == format.decoded_bytes &&
        seen_from_device(chunk.data()) != nullptr) {
        stream_.copy(image_.data(), chunk.data(), chunk.size());
        return;
    }
    make_room(staging_, format.decoded_bytes, format.decoded_bytes);
    host_decoder_.decode(chunk, format, staging_.data());
    stream_.copy(image_.data(), staging_.data(), format.decoded_bytes);
}

}  // namespace beambroker::gpu
