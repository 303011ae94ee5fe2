#include "input/stream/camera_codecs.hpp"

#include <algorithm>
#include <cstring>
#include <memory>

#include <blosc.h>
#include <lz4.h>
#include <turbojpeg.h>
#include <zlib.h>

#include "core/bitshuffle.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::camera {
namespace {

constexpr size_t chunk_header_bytes = 12;

bool may_be_padded(ByteSpan blob, const ArrayShape& shape) {
    return blob.size() == shape.bytes();
}

bool has_chunk_header(ByteSpan blob, const ArrayShape& shape) {
    return blob.size() >= chunk_header_bytes && load_big_endian<uint64_t>(blob.data()) == shape.bytes();
}

/// Before memory is taken on the sender's word.
void require_enough(ByteSpan blob, const ArrayShape& shape, size_t best_ratio) {
    if (shape.bytes() / best_ratio > blob.size()) fail("{} bytes cannot decode to {}", blob.size(), shape.bytes());
}

/// Blocks that each follow their length, and then `tail_bytes`. Lengths that do not add up are left for the decoder to
/// refuse.
ByteSpan without_padding(ByteSpan blob, const ArrayShape& shape, size_t tail_bytes) {
    const bool has_header = has_chunk_header(blob, shape);
    const size_t block_bytes = has_header ? load_big_endian<uint32_t>(blob.data() + 8) : default_block_bytes;
    if (!may_be_padded(blob, shape) || block_bytes == 0) return blob;
    size_t at = has_header ? chunk_header_bytes : 0;
    for (size_t done = 0; done < shape.bytes() - tail_bytes; done += block_bytes) {
        if (at + sizeof(uint32_t) > blob.size()) return blob;
        at += sizeof(uint32_t) + load_big_endian<uint32_t>(blob.data() + at);
    }
    return blob.first(std::min(at + tail_bytes, blob.size()));
}

/// The bitshuffle library itself leaves out the header that HDF5's filter has.
SharedBytes frame_bslz4(const SharedBytes& blob, const ArrayShape& shape, ChunkLayout& layout) {
    require_enough(blob.view, shape, 255);
    const ByteSpan used = without_padding(blob.view, shape, shape.bytes() % (8 * shape.element_bytes));
    SharedBytes chunk = blob;
    if (const bool bare = !has_chunk_header(used, shape); bare || used.size() < blob.size()) {
        Bytes framed;
        framed.reserve(chunk_header_bytes + used.size());
        if (bare) {
            append_big_endian<uint64_t>(framed, shape.bytes());
            append_big_endian<uint32_t>(framed, default_block_bytes);
        }
        append(framed, used);
        chunk = SharedBytes::from(std::move(framed));
    }
    locate_blocks(chunk.view, {Encoding::bslz4, shape.element_bytes, shape.bytes()}, layout);
    return chunk;
}

void decode_lz4_block(ByteSpan block, Bytes& values, bool padded) {
    if (std::max(block.size(), values.size()) > LZ4_MAX_INPUT_SIZE) fail("it is too large for one LZ4 block");
    const auto* in = reinterpret_cast<const char*>(block.data());
    auto* out = reinterpret_cast<char*>(values.data());
    const int length = static_cast<int>(block.size());
    const int size = static_cast<int>(values.size());
    if (block.empty() || (padded ? LZ4_decompress_safe_partial(in, out, length, size, size)
                                 : LZ4_decompress_safe(in, out, length, size)) != size) {
        fail("its LZ4 block does not decode to {} bytes", values.size());
    }
}

Bytes from_bslz4(const SharedBytes& blob, const ArrayShape& shape) {
    ChunkLayout layout;
    const SharedBytes chunk = frame_bslz4(blob, shape, layout);
    if (shape.element_bytes <= sizeof(uint32_t)) {
        return decode_chunk(chunk.view, {Encoding::bslz4, shape.element_bytes, shape.bytes()});
    }
    // The planes of 64-bit values are those of their lower halves, and then those of their upper halves.
    constexpr size_t half = sizeof(uint32_t);
    Bytes values(shape.bytes());
    Bytes planes;
    Bytes halves;
    for (size_t start = 0; const Block& block : layout.blocks) {
        planes.resize(std::min(layout.block_bytes, layout.blocked_bytes - start));
        decode_lz4_block(chunk.view.subspan(block.offset, block.size), planes, false);
        const size_t count = planes.size() / (2 * half);
        halves.resize(count * half);
        for (const size_t upper : {0U, 1U}) {
            bit_unshuffle(&planes[upper * halves.size()], halves.data(), count, half);
            for (size_t i = 0; i < count; ++i) {
                std::memcpy(&values[start + (2 * i + upper) * half], &halves[i * half], half);
            }
        }
        start += planes.size();
    }
    std::ranges::copy(chunk.view.last(layout.tail_bytes), values.data() + layout.blocked_bytes);
    return values;
}

Bytes from_lz4(const SharedBytes& blob, const ArrayShape& shape) {
    require_enough(blob.view, shape, 255);
    if (has_chunk_header(blob.view, shape)) {
        return decode_chunk(without_padding(blob.view, shape, 0), {Encoding::lz4, 1, shape.bytes()});
    }
    Bytes values(shape.bytes());
    decode_lz4_block(blob.view, values, may_be_padded(blob.view, shape));
    return values;
}

Bytes from_zlib(const SharedBytes& blob, const ArrayShape& shape) {
    require_enough(blob.view, shape, 1032);
    Bytes values(shape.bytes());
    uLongf size = values.size();
    uLong used = blob.size();
    if (uncompress2(values.data(), &size, blob.view.data(), &used) != Z_OK || size != values.size() ||
        (used != blob.size() && !may_be_padded(blob.view, shape))) {
        fail("its zlib stream does not decode to {} bytes", values.size());
    }
    return values;
}

Bytes from_blosc(const SharedBytes& blob, const ArrayShape& shape) {
    require_enough(blob.view, shape, 65536);
    size_t size = 0;
    size_t used = 0;
    size_t block_bytes = 0;
    if (blob.size() >= BLOSC_MIN_HEADER_LENGTH) blosc_cbuffer_sizes(blob.view.data(), &size, &used, &block_bytes);
    if (size != shape.bytes()) fail("it has no Blosc header for {} bytes", shape.bytes());
    if (used > blob.size() || (used < blob.size() && !may_be_padded(blob.view, shape))) {
        fail("it has {} bytes, but its Blosc header says {}", blob.size(), used);
    }
    Bytes values(size);
    if (blosc_cbuffer_validate(blob.view.data(), used, &size) != 0 ||
        std::cmp_not_equal(blosc_decompress_ctx(blob.view.data(), values.data(), values.size(), 1), values.size())) {
        fail("its Blosc blocks are damaged");
    }
    return values;
}

Bytes from_jpeg(const SharedBytes& blob, const ArrayShape& shape) {
    if (shape.element_bytes != 1) fail("JPEG has pixels of 8 bits");
    require_enough(blob.view, shape, 1024);
    const std::unique_ptr<void, decltype(&tjDestroy)> decoder{tjInitDecompress(), tjDestroy};
    const auto check = [&](int status) {
        if (status != 0) fail("{}", printable(tjGetErrorStr2(decoder.get())));
    };
    int width = 0;
    int height = 0;
    int sampling = 0;
    int colours = 0;
    check(tjDecompressHeader3(decoder.get(), blob.view.data(), blob.size(), &width, &height, &sampling, &colours));
    if (std::cmp_not_equal(width, shape.width) || std::cmp_not_equal(height, shape.height) || colours != TJCS_GRAY) {
        fail("it is not a grey picture of {} x {} pixels", shape.width, shape.height);
    }
    Bytes values(shape.bytes());
    check(tjDecompress2(decoder.get(), blob.view.data(), blob.size(), values.data(), width, 0, height, TJPF_GRAY,
                        TJFLAG_ACCURATEDCT | TJFLAG_STOPONWARNING | TJFLAG_LIMITSCANS));
    return values;
}

Bytes bytes_unshuffled(ByteSpan planes, size_t element_bytes) {
    Bytes values(planes.size());
    const size_t count = planes.size() / element_bytes;
    for (size_t plane = 0; plane < element_bytes; ++plane) {
        for (size_t i = 0; i < count; ++i) values[i * element_bytes + plane] = planes[plane * count + i];
    }
    return values;
}

using BlobDecoder = Bytes (*)(const SharedBytes&, const ArrayShape&);

/// Null if the values are not compressed.
BlobDecoder decoder_for(const std::string& encoding) {
    if (encoding == "bslz4") return from_bslz4;
    if (encoding == "blosc") return from_blosc;
    if (encoding == "jpeg") return from_jpeg;
    const std::string codec = encoding.substr(encoding.starts_with("s-") ? 2 : 0);
    if (codec == "lz4" || codec == "lz4hdf5") return from_lz4;
    if (codec.starts_with("zlib")) return from_zlib;
    if (codec.empty() || codec == "none") return nullptr;
    fail("its compression, \"{}\", is none of bslz4, lz4, lz4hdf5, zlib, blosc and jpeg", printable(encoding));
}

template <class Work>
auto naming_codec(const std::string& encoding, const SharedBytes& blob, const ArrayShape& shape, const Work& work) {
    try {
        return work();
    } catch (const std::runtime_error& error) {
        fail("its compression, \"{}\", does not decode: {}{}", printable(encoding), error.what(),
             may_be_padded(blob.view, shape) ? " (ADZMQ cuts off an array that compression makes longer)" : "");
    }
}

}  // namespace

SharedBytes as_bslz4_chunk(const SharedBytes& blob, const ArrayShape& shape) {
    ChunkLayout layout;
    return naming_codec("bslz4", blob, shape, [&] { return frame_bslz4(blob, shape, layout); });
}

SharedBytes decode_blob(const std::string& encoding, const SharedBytes& blob, const ArrayShape& shape) {
    SharedBytes values = blob;
    if (const BlobDecoder decode = decoder_for(encoding)) {
        values = SharedBytes::from(naming_codec(encoding, blob, shape, [&] { return decode(blob, shape); }));
    }
    if (values.size() != shape.bytes()) {
        fail("it has {} bytes of pixels, but its shape and type need {}", values.size(), shape.bytes());
    }
    return encoding.starts_with("s-") ? SharedBytes::from(bytes_unshuffled(values.view, shape.element_bytes)) : values;
}

}  // namespace beambroker::camera
