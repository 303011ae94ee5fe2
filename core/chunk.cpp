#include "core/chunk.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include <lz4.h>
#include <zstd.h>

#include "core/bitshuffle.hpp"
#include "core/error.hpp"

namespace beambroker {
namespace {

constexpr std::array encoding_names{"raw", "lz4", "bslz4", "bszstd"};
constexpr size_t header_bytes = 12;
constexpr size_t length_bytes = 4;

size_t tail_bytes_of(Encoding encoding, size_t element_bytes, size_t decoded_bytes) {
    return encoding == Encoding::lz4 ? 0 : decoded_bytes % (8 * element_bytes);
}

/// Each length says where the next is, so a walk over a chunk that is not in the cache waits for memory at every block.
/// Scouts start at several places, guess where a length is, and follow the chain from there, waiting side by side.
/// They only bring the lengths into the cache: a wrong guess costs time and nothing else. False if none are sent.
bool send_scouts(ByteSpan chunk, const ChunkLayout& layout) {
    constexpr size_t scouts = 16;
    const size_t blocks = layout.blocked_bytes / layout.block_bytes;
    if (blocks < 32 * scouts || chunk.size() < 64 * blocks) return false;
    const size_t usual = chunk.size() / blocks;
    const size_t part = (chunk.size() - length_bytes) / scouts;
    const auto length_at = [&](size_t at) { return size_t{load_big_endian<uint32_t>(chunk.data() + at)}; };
    const auto has_usual_length = [&](size_t at) {
        return at + length_bytes <= chunk.size() && length_at(at) >= usual / 2 && length_at(at) <= usual + usual / 2;
    };
    const auto seems_a_block = [&](size_t at) {
        return chunk[at] == 0 && has_usual_length(at) && has_usual_length(at + length_bytes + length_at(at));
    };

    std::array<size_t, scouts> places{};
    for (size_t i = 0; i < scouts; ++i) places[i] = i * part;
    size_t search_left = chunk.size() / 32;  // more would take longer than the walk
    for (bool moving = true; std::exchange(moving, false);) {
        for (size_t i = 0; i < scouts; ++i) {
            size_t& at = places[i];
            const size_t end = (i + 1) * part;
            if (at >= end) continue;
            if (length_at(at) == 0 || length_at(at) > 2 * layout.block_bytes) {
                for (; at < end && !seems_a_block(at); ++at) {
                    if (--search_left == 0) return true;
                }
            }
            at = std::min(at + length_bytes + length_at(at), end);
            __builtin_prefetch(chunk.data() + at);
            asm volatile("");  // or the compiler would drop the whole function, as having no effect
            moving = true;
        }
    }
    return true;
}

bool lz4_decodes(ByteSpan block, std::span<uint8_t> out) {
    const int size = static_cast<int>(out.size());
    return LZ4_decompress_safe(reinterpret_cast<const char*>(block.data()), reinterpret_cast<char*>(out.data()),
                               static_cast<int>(block.size()), size) == size;
}

bool zstd_decodes(std::shared_ptr<void>& context, ByteSpan block, std::span<uint8_t> out) {
    if (!context) context = std::shared_ptr<ZSTD_DCtx>{ZSTD_createDCtx(), ZSTD_freeDCtx};
    return ZSTD_decompressDCtx(static_cast<ZSTD_DCtx*>(context.get()), out.data(), out.size(), block.data(),
                               block.size()) == out.size();
}

ByteSpan lz4_encode(ByteSpan plain, Bytes& room, int acceleration) {
    room.resize(static_cast<size_t>(LZ4_compressBound(static_cast<int>(plain.size()))));
    const int size =
        LZ4_compress_fast(reinterpret_cast<const char*>(plain.data()), reinterpret_cast<char*>(room.data()),
                          static_cast<int>(plain.size()), static_cast<int>(room.size()), acceleration);
    if (size <= 0) fail("LZ4 cannot compress a block of {} bytes", plain.size());
    return {room.data(), static_cast<size_t>(size)};
}

ByteSpan zstd_encode(ZSTD_CCtx* context, ByteSpan plain, Bytes& room) {
    room.resize(ZSTD_compressBound(plain.size()));
    const size_t size = ZSTD_compressCCtx(context, room.data(), room.size(), plain.data(), plain.size(), 1);
    if (ZSTD_isError(size) != 0) fail("zstd cannot compress a block: {}", ZSTD_getErrorName(size));
    return {room.data(), size};
}

}  // namespace

const char* name_of(Encoding encoding) {
    return encoding_names.at(static_cast<size_t>(encoding));
}

std::optional<Encoding> encoding_named(std::string_view name) {
    const auto* found = std::find(encoding_names.begin(), encoding_names.end(), name);
    if (found == encoding_names.end()) return std::nullopt;
    return static_cast<Encoding>(found - encoding_names.begin());
}

namespace {

/// Checks the header. False if the chunk has none.
bool read_chunk_header(ByteSpan chunk, const ChunkFormat& format, ChunkLayout& layout) {
    layout.blocks.clear();
    constexpr size_t largest = std::numeric_limits<int32_t>::max();
    if (chunk.size() > largest || format.decoded_bytes > largest) fail<CorruptChunk>("the chunk is larger than 2 GiB");
    if (format.encoding == Encoding::raw) {
        if (chunk.size() == format.decoded_bytes) return false;
        fail<CorruptChunk>("the array has {} bytes, but its shape and type need {}", chunk.size(),
                           format.decoded_bytes);
    }
    if (chunk.size() < header_bytes) fail<CorruptChunk>("the chunk has {} bytes, too few for its header", chunk.size());
    if (const auto total = load_big_endian<uint64_t>(chunk.data()); total != format.decoded_bytes) {
        fail<CorruptChunk>("the chunk decodes to {} bytes, but its shape and type need {}", total,
                           format.decoded_bytes);
    }
    layout.block_bytes = load_big_endian<uint32_t>(chunk.data() + 8);
    const size_t unit = format.encoding == Encoding::lz4 ? 1 : 8 * format.element_bytes;
    if (layout.block_bytes == 0 || layout.block_bytes % unit != 0) {
        fail<CorruptChunk>("the chunk's block size, {}, is not a positive multiple of {}", layout.block_bytes, unit);
    }
    layout.tail_bytes = tail_bytes_of(format.encoding, format.element_bytes, format.decoded_bytes);
    layout.blocked_bytes = format.decoded_bytes - layout.tail_bytes;
    return true;
}

/// `before(at)` is called for each length, which it can bring into the cache with others.
template <class Before>
void walk_blocks(ByteSpan chunk, ChunkLayout& layout, const Before& before) {
    size_t at = header_bytes;
    for (size_t done = 0; done < layout.blocked_bytes; done += layout.block_bytes) {
        const size_t index = layout.blocks.size();
        if (chunk.size() - at < length_bytes) fail<CorruptChunk>("the chunk is cut off before block {}", index);
        before(at);
        const auto size = load_big_endian<uint32_t>(chunk.data() + at);
        at += length_bytes;
        if (size == 0 || size > chunk.size() - at) {
            fail<CorruptChunk>("block {} claims {} bytes, and the chunk has {} left", index, size, chunk.size() - at);
        }
        layout.blocks.push_back({static_cast<uint32_t>(at), size});
        at += size;
    }
    if (chunk.size() - at != layout.tail_bytes) {
        fail<CorruptChunk>("{} bytes follow the chunk's last block, not {}", chunk.size() - at, layout.tail_bytes);
    }
}

void fetch_early(ByteSpan chunk, size_t at) {
    __builtin_prefetch(chunk.data() + std::min(at, chunk.size()));
}

}  // namespace

void locate_blocks(ByteSpan chunk, const ChunkFormat& format, ChunkLayout& layout,
                   const std::function<size_t(size_t)>& read_past) {
    if (!read_chunk_header(chunk, format, layout)) return;
    if (read_past) {
        size_t read = 0;
        return walk_blocks(chunk, layout, [&](size_t at) { read = at >= read ? read_past(at) : read; });
    }
    if (send_scouts(chunk, layout)) return walk_blocks(chunk, layout, [](size_t /*at*/) {});
    // The next few blocks are about as long as those before them.
    constexpr size_t ahead = 5;
    constexpr size_t behind = 16;
    walk_blocks(chunk, layout, [&](size_t at) {
        if (layout.blocks.size() < behind) return;
        const size_t passed = at + length_bytes - layout.blocks[layout.blocks.size() - behind].offset;
        const size_t guess = at + passed * ahead / behind;
        for (const size_t place : {guess - 96, guess - 32, guess + 32, guess + 96}) fetch_early(chunk, place);
    });
}

void recall_blocks(std::span<const uint32_t> offsets, ByteSpan chunk, const ChunkFormat& format, ChunkLayout& layout) {
    if (!read_chunk_header(chunk, format, layout)) return;
    const size_t count = (layout.blocked_bytes + layout.block_bytes - 1) / layout.block_bytes;
    bool fits = count > 0 && offsets.size() == count && offsets.front() == header_bytes + length_bytes;
    layout.blocks.resize(fits ? count : 0);
    size_t end = chunk.size() - layout.tail_bytes;
    fits = fits && chunk.size() > layout.tail_bytes;
    for (size_t i = count; fits && i-- > 0; end = offsets[i] - length_bytes) {
        fits = offsets[i] >= offsets.front() && offsets[i] < end;
        layout.blocks[i] = {offsets[i], static_cast<uint32_t>(end - offsets[i])};
    }
    const auto is_stated = [&](const Block& block) {
        return load_big_endian<uint32_t>(chunk.data() + block.offset - length_bytes) == block.size;
    };
    if (!fits || !is_stated(layout.blocks.front()) || !is_stated(layout.blocks.back()))
        locate_blocks(chunk, format, layout);
}

SharedArray<uint32_t> find_block_offsets(ByteSpan chunk, const ChunkFormat& format,
                                         const std::function<size_t(size_t)>& read_past) {
    ChunkLayout layout;
    locate_blocks(chunk, format, layout, read_past);
    if (layout.blocks.size() < 16 || chunk.size() < 256 * layout.blocks.size()) return nullptr;
    std::vector<uint32_t> offsets(layout.blocks.size());
    std::ranges::transform(layout.blocks, offsets.begin(), &Block::offset);
    return share(std::move(offsets));
}

void ChunkDecoder::decode(ByteSpan chunk, const ChunkFormat& format, uint8_t* out) {
    locate_blocks(chunk, format, layout_);
    if (format.encoding == Encoding::raw) {
        std::ranges::copy(chunk, out);
        return;
    }
    const bool shuffled = format.encoding != Encoding::lz4;
    if (shuffled) planes_.resize(std::min(layout_.block_bytes, layout_.blocked_bytes));
    for (size_t i = 0; i < layout_.blocks.size(); ++i) {
        const size_t start = i * layout_.block_bytes;
        const ByteSpan block = chunk.subspan(layout_.blocks[i].offset, layout_.blocks[i].size);
        const std::span<uint8_t> target{shuffled ? planes_.data() : out + start,
                                        std::min(layout_.block_bytes, layout_.blocked_bytes - start)};
        if (!shuffled && block.size() == target.size()) {
            std::ranges::copy(block, target.begin());  // plain lz4 stores a block that would not shrink
        } else if (format.encoding == Encoding::bszstd ? !zstd_decodes(zstd_, block, target)
                                                       : !lz4_decodes(block, target)) {
            fail<CorruptChunk>("block {} of the {} chunk does not decode", i, name_of(format.encoding));
        }
        if (shuffled) {
            bit_unshuffle(planes_.data(), out + start, target.size() / format.element_bytes, format.element_bytes);
        }
    }
    std::ranges::copy(chunk.last(layout_.tail_bytes), out + layout_.blocked_bytes);
}

Bytes decode_chunk(ByteSpan chunk, const ChunkFormat& format) {
    ChunkLayout layout;
    locate_blocks(chunk, format, layout);  // before memory is taken on the chunk's word
    const size_t best_ratio = format.encoding == Encoding::bszstd ? 32768 : 255;
    if (format.decoded_bytes / best_ratio > chunk.size()) {
        fail<CorruptChunk>("{} bytes of {} cannot decode to {}", chunk.size(), name_of(format.encoding),
                           format.decoded_bytes);
    }
    Bytes elements(format.decoded_bytes);
    ChunkDecoder{}.decode(chunk, format, elements.data());
    return elements;
}

Bytes encode_chunk(ByteSpan elements, Encoding encoding, size_t element_bytes, size_t block_bytes) {
    if (encoding == Encoding::raw) return {elements.begin(), elements.end()};
    const auto next = [&](size_t bytes) { return std::exchange(elements, elements.subspan(bytes)).first(bytes); };
    return encode_chunk({encoding, element_bytes, elements.size()}, next, block_bytes);
}

Bytes encode_chunk(const ChunkFormat& format, const std::function<ByteSpan(size_t bytes)>& next, size_t block_bytes,
                   int lz4_acceleration) {
    const auto [encoding, element_bytes, decoded_bytes] = format;
    const size_t tail_bytes = tail_bytes_of(encoding, element_bytes, decoded_bytes);
    const size_t blocked_bytes = decoded_bytes - tail_bytes;
    const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd{
        encoding == Encoding::bszstd ? ZSTD_createCCtx() : nullptr, ZSTD_freeCCtx};

    Bytes chunk;
    chunk.reserve(decoded_bytes / 6);
    append_big_endian<uint64_t>(chunk, decoded_bytes);
    append_big_endian(chunk, static_cast<uint32_t>(block_bytes));
    Bytes planes(std::min(block_bytes, blocked_bytes));
    Bytes room;
    for (size_t start = 0; start < blocked_bytes; start += block_bytes) {
        ByteSpan plain = next(std::min(block_bytes, blocked_bytes - start));
        if (encoding != Encoding::lz4) {
            bit_shuffle(plain.data(), planes.data(), plain.size() / element_bytes, element_bytes);
            plain = {planes.data(), plain.size()};
        }
        ByteSpan block = zstd ? zstd_encode(zstd.get(), plain, room) : lz4_encode(plain, room, lz4_acceleration);
        if (encoding == Encoding::lz4 && block.size() >= plain.size()) block = plain;
        append_big_endian(chunk, static_cast<uint32_t>(block.size()));
        append(chunk, block);
    }
    append(chunk, next(tail_bytes));
    chunk.shrink_to_fit();
    return chunk;
}

}  // namespace beambroker
