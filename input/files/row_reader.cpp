#include "input/files/row_reader.hpp"

#include "core/error.hpp"

namespace beambroker {
namespace {

constexpr size_t chunk_head_bytes = 12;
constexpr size_t block_head_bytes = 4;

void read_part(const ChunkPlace& place, size_t offset, std::span<uint8_t> bytes) {
    if (offset + bytes.size() > place.size) fail("a frame in {} is corrupt", place.file->path().filename().string());
    if (place.file->read_at(place.offset + offset, bytes) < bytes.size())
        fail("{} ends before the frame does", place.file->path().filename().string());
}

}  // namespace

RowReader::Known& RowReader::examined(uint64_t id) {
    Known& frame = frames_.at(id);
    const std::lock_guard lock{frame.mutex};
    if (std::exchange(frame.examined, true)) return frame;
    try {
        std::optional<ChunkPlace> place;
        {
            const std::lock_guard of_source{source_mutex_};
            place = source_.place_of(id);
        }
        if (place && place->image.encoding != Encoding::raw) {
            std::array<uint8_t, chunk_head_bytes> head{};
            read_part(*place, 0, head);
            frame.block_bytes = load_big_endian<uint32_t>(&head[8]);
            frame.block_starts = {chunk_head_bytes};
            const size_t bytes = place->image.format().decoded_bytes;
            if (load_big_endian<uint64_t>(head.data()) != bytes || frame.block_bytes < 64 ||
                frame.block_bytes > bytes / 4)
                return frame;
        }
        frame.place = std::move(place);
    } catch (const Error&) {
        return frame;  // the cause is given when the whole frame is read
    }
    return frame;
}

// The blocks are made into a chunk of their own. The image's last may be short, or be followed by a few loose pixels.
void RowReader::read_blocks(Known& frame, size_t first_byte, std::span<uint8_t> wanted) {
    thread_local Bytes chunk, decoded;
    thread_local ChunkDecoder decoder;
    const ChunkPlace& place = frame.place.value();
    ChunkFormat format = place.image.format();
    const size_t whole_blocks = format.decoded_bytes / frame.block_bytes;
    const size_t first = std::min(first_byte / frame.block_bytes, whole_blocks - 1);
    const size_t end = (first_byte + wanted.size() - 1) / frame.block_bytes + 1;
    const bool to_the_end = end >= whole_blocks;
    std::vector<uint32_t>& starts = frame.block_starts;

    const size_t from = starts[std::min(first, starts.size() - 1)];
    size_t loaded = 0;
    const auto load_up_to = [&](size_t offset) {
        if (offset <= from + loaded) return;
        const size_t blocks_ahead = end + 1 - std::min(end, starts.size());
        const size_t more =
            std::max(offset, std::min(offset + blocks_ahead * (place.size / whole_blocks), place.size)) - from - loaded;
        if (from + loaded + more <= place.size) chunk.resize(std::max(chunk.size(), chunk_head_bytes + loaded + more));
        read_part(place, from + loaded, {chunk.data() + chunk_head_bytes + loaded, more});
        loaded += more;
    };
    while (starts.size() <= (to_the_end ? first : end)) {
        const size_t at = starts.back();
        load_up_to(at + block_head_bytes);
        const size_t next = at + block_head_bytes + load_big_endian<uint32_t>(&chunk[chunk_head_bytes + at - from]);
        if (next > place.size || next > UINT32_MAX)
            fail("a frame in {} is corrupt", place.file->path().filename().string());
        starts.push_back(static_cast<uint32_t>(next));
    }
    const size_t stop = to_the_end ? place.size : starts[end];
    load_up_to(stop);
    if (stop <= starts[first]) fail("a frame in {} is corrupt", place.file->path().filename().string());

    format.decoded_bytes = (to_the_end ? format.decoded_bytes : end * frame.block_bytes) - first * frame.block_bytes;
    uint8_t* const head = &chunk[starts[first] - from];
    Bytes sizes;
    append_big_endian(sizes, uint64_t{format.decoded_bytes});
    append_big_endian(sizes, static_cast<uint32_t>(frame.block_bytes));
    std::ranges::copy(sizes, head);
    const ByteSpan own{head, chunk_head_bytes + stop - starts[first]};
    if (format.decoded_bytes == wanted.size()) return decoder.decode(own, format, wanted.data());
    decoded.resize(format.decoded_bytes);
    decoder.decode(own, format, decoded.data());
    std::copy_n(&decoded[first_byte - first * frame.block_bytes], wanted.size(), wanted.begin());
}

void RowReader::read(uint64_t id, uint32_t first_row, uint32_t rows, uint8_t* pixels) {
    const SeriesHeader& header = source_.header();
    const size_t row_bytes = header.width * bytes_per_pixel(header.pixel_type.value());
    const std::span wanted{pixels, rows * row_bytes};
    if (Known& frame = examined(id); frame.place) {
        const std::lock_guard lock{frame.mutex};
        return frame.block_bytes == 0 ? read_part(*frame.place, first_row * row_bytes, wanted)
                                      : read_blocks(frame, first_row * row_bytes, wanted);
    }
    std::unique_lock lock{source_mutex_};
    const FrameFetch fetch = source_.locate(id);
    if (source_.fetches_apart()) lock.unlock();
    const Frame frame = fetch({});
    if (lock) lock.unlock();
    const EncodedImage& image = frame.images.front();
    std::copy_n(&decode_chunk(image.chunk.view, image.format())[first_row * row_bytes], wanted.size(), pixels);
}

}  // namespace beambroker
