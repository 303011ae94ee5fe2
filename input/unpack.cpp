#include "input/unpack.hpp"

#include <memory>

#include <bzlib.h>
#include <zlib.h>

#include "core/error.hpp"
#include "core/huge_pages.hpp"

namespace beambroker {
namespace {

constexpr size_t largest_bytes = size_t{1} << 31;
constexpr size_t step_bytes = size_t{4} << 20;

enum class Step { more, done, damaged };

/// zlib and libbz2 have streams with the same fields. Returns how many of `packed` were used. With `only`, it stops
/// after that many bytes, or where `packed` ends.
template <class Stream, class Decompress>
size_t drain(Stream& stream, std::span<uint8_t> packed, Bytes& out, std::optional<size_t> only, const char* format,
             const Decompress& decompress) {
    stream.next_in = reinterpret_cast<decltype(stream.next_in)>(packed.data());
    stream.avail_in = static_cast<unsigned>(packed.size());
    const size_t room = only.value_or(step_bytes);
    for (Step step = Step::more; step != Step::done;) {
        if (out.size() > largest_bytes) fail("it unpacks to more than 2 GiB");
        out.resize(out.size() + room);
        stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data() + out.size() - room);
        stream.avail_out = static_cast<unsigned>(room);
        step = decompress();
        out.resize(out.size() - stream.avail_out);
        if (step == Step::damaged) fail("the {} data is damaged", format);
        if (only) break;
        if (step == Step::more && stream.avail_out > 0) fail("the {} data is cut off", format);
    }
    return packed.size() - stream.avail_in;
}

size_t gunzip(std::span<uint8_t> packed, Bytes& out, std::optional<size_t> only = {}) {
    z_stream stream{};
    constexpr int gzip_window = 16 + MAX_WBITS;
    if (inflateInit2(&stream, gzip_window) != Z_OK) fail("cannot start zlib");
    const std::unique_ptr<z_stream, decltype(&inflateEnd)> end{&stream, inflateEnd};
    return drain(stream, packed, out, only, "gzip", [&] {
        const int status = inflate(&stream, Z_NO_FLUSH);
        if (status == Z_STREAM_END) return Step::done;
        return status == Z_OK || status == Z_BUF_ERROR ? Step::more : Step::damaged;
    });
}

/// libbz2 asks for its state, and then for a table of up to 3.6 MB, in which it jumps about for most of its time.
struct Bzip2Memory {
    std::array<HugePages, 2> parts;
    size_t used = 0;

    static void* allocate(void* opaque, int count, int size) noexcept try {
        auto& memory = *static_cast<Bzip2Memory*>(opaque);
        const size_t bytes = static_cast<size_t>(count) * static_cast<size_t>(size);
        return memory.parts.at(memory.used++).room_for(std::bit_ceil(bytes));
    } catch (const std::exception&) {
        return nullptr;
    }
};

size_t bunzip(std::span<uint8_t> packed, Bytes& out, std::optional<size_t> only = {}) {
    Bzip2Memory memory;
    bz_stream stream{
        .bzalloc = Bzip2Memory::allocate, .bzfree = [](void* /*opaque*/, void* /*part*/) {}, .opaque = &memory};
    if (BZ2_bzDecompressInit(&stream, 0, 0) != BZ_OK) fail("cannot start libbz2");
    const std::unique_ptr<bz_stream, decltype(&BZ2_bzDecompressEnd)> end{&stream, BZ2_bzDecompressEnd};
    return drain(stream, packed, out, only, "bzip2", [&] {
        const int status = BZ2_bzDecompress(&stream);
        if (status == BZ_STREAM_END) return Step::done;
        return status == BZ_OK ? Step::more : Step::damaged;
    });
}

}  // namespace

bool is_packed(ByteSpan start) {
    return text_of(start).starts_with("\x1F\x8B") || text_of(start).starts_with("BZh");
}

Bytes unpack_start(const Path& path, size_t size) {
    const File file = File::open_for_reading(path);
    Bytes start = file.read_at(0, size);
    if (!is_packed(start)) return start;
    Bytes out;
    if (text_of(start).starts_with("BZh")) {
        constexpr size_t longest_block = 1'000'000;  // of which nothing comes out before all has gone in
        start = file.read_at(0, longest_block);
        bunzip(start, out, size);
    } else {
        gunzip(start, out, size);
    }
    return out;
}

Bytes unpack(Bytes bytes) {
    if (bytes.size() > largest_bytes) fail("it is larger than 2 GiB");
    Bytes out;
    // Parallel compressors write several streams, one after another.
    for (std::span<uint8_t> rest{bytes};;) {
        if (text_of(rest).starts_with("\x1F\x8B")) {
            rest = rest.subspan(gunzip(rest, out));
        } else if (text_of(rest).starts_with("BZh")) {
            rest = rest.subspan(bunzip(rest, out));
        } else {
            return rest.size() == bytes.size() ? std::move(bytes) : std::move(out);
        }
    }
}

}  // namespace beambroker
