#include "input/files/stored_chunk.hpp"

#include "core/error.hpp"

namespace beambroker {

EncodedImage with_chunk(EncodedImage image, SharedBytes chunk, const std::function<size_t(size_t)>& read_past) try {
    image.chunk = std::move(chunk);
    image.found_offsets = find_block_offsets(image.chunk.view, image.format(), read_past);
    return image;
} catch (const CorruptChunk& error) {
    throw Error{error.what()};
}

ImageFetch fetch_chunk(EncodedImage image, std::shared_ptr<const File> file, uint64_t offset, size_t size) {
    return [image = std::move(image), file = std::move(file), offset, size](const ChunkMemory& memory) {
        const auto cut_off = [&] { fail("{} ends before the frame does", file->path().filename().string()); };
        if (const uint64_t end = file->size(); offset > end || size > end - offset) cut_off();
        std::shared_ptr<uint8_t> room = memory ? memory(size) : nullptr;
        if (!room) room = {static_cast<uint8_t*>(operator new(size)), [](uint8_t* unused) { operator delete(unused); }};
        // A piece at a time, in which the walk over the blocks' lengths then finds them in the cache.
        constexpr size_t piece_bytes = 256 << 10;
        size_t read = 0;
        const auto read_past = [&](size_t place) {
            const size_t end = std::min(place + piece_bytes, size);
            if (end > read && file->read_at(offset + read, {room.get() + read, end - read}) < end - read) cut_off();
            read = std::max(read, end);
            return read - sizeof(uint32_t);
        };
        read_past(0);
        EncodedImage whole = with_chunk(image, {{room.get(), size}, room}, read_past);
        read_past(size);
        return whole;
    };
}

ImageFetch fetch_within(std::string where, ImageFetch fetch) {
    return [where = std::move(where), fetch = std::move(fetch)](const ChunkMemory& memory) {
        return with_context(where, [&] { return fetch(memory); });
    };
}

}  // namespace beambroker
