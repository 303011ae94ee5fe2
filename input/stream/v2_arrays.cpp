#include "input/stream/v2_arrays.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::v2 {
namespace {

constexpr uint64_t row_major_tag = 40;
constexpr uint64_t compressed_tag = 56500;
constexpr uint64_t float32_tag = 85;
constexpr std::array<uint64_t, 6> integer_tags{64, 69, 70, 72, 77, 78};  // little-endian, in the order of PixelType

uint64_t tag_of(PixelType type) {
    return is_float(type) ? float32_tag : integer_tags.at(static_cast<size_t>(type));
}

struct TypedArray {
    uint64_t tag = 0;
    Encoding encoding = Encoding::raw;
    uint64_t shuffled_element_bytes = 0;
    const cbor::Item* bytes = nullptr;

    PixelType integer_type() const {
        const auto* found = std::ranges::find(integer_tags, tag);
        if (found == integer_tags.end()) fail("tag {} is not a little-endian integer array of 8, 16 or 32 bits", tag);
        return static_cast<PixelType>(found - integer_tags.begin());
    }

    ChunkFormat format(size_t count, size_t element_bytes) const {
        if ((encoding == Encoding::bslz4 || encoding == Encoding::bszstd) && shuffled_element_bytes != element_bytes) {
            fail("{}-byte elements were shuffled as {}-byte ones", element_bytes, shuffled_element_bytes);
        }
        return {encoding, element_bytes, count * element_bytes};
    }
};

TypedArray read_typed(const cbor::Item& item) {
    if (item.kind != cbor::Item::Kind::tag) fail("expected a typed array, which has a tag");
    TypedArray array{.tag = item.argument, .bytes = &item.untagged()};
    if (item.children.front().is_tag(compressed_tag)) {
        const auto& parts = item.as_array(3);
        const auto encoding = encoding_named(parts[0].as_text());
        if (!encoding) fail("the compression \"{}\" is none of bslz4, bszstd and lz4", printable(parts[0].as_text()));
        array = {item.argument, *encoding, parts[1].as_unsigned(), &parts[2].untagged()};
    }
    array.bytes->as_bytes();
    return array;
}

struct Array2d {
    uint32_t width;
    uint32_t height;
    TypedArray values;
};

Array2d read_2d(const cbor::Item& item) {
    if (!item.is_tag(row_major_tag)) fail("expected a row-major array, which has tag 40");
    const auto& parts = item.as_array(2);
    const uint64_t height = parts[0].as_array(2)[0].as_unsigned();
    const uint64_t width = parts[0].as_array(2)[1].as_unsigned();
    check_image_size(width, height);
    return {static_cast<uint32_t>(width), static_cast<uint32_t>(height), read_typed(parts[1])};
}

TypedArray read_2d(const cbor::Item& item, uint32_t width, uint32_t height) {
    const Array2d array = read_2d(item);
    if (array.width != width || array.height != height) {
        fail("it has {} x {} pixels, but the images have {} x {}", array.width, array.height, width, height);
    }
    return array.values;
}

template <class T>
std::vector<T> decode(const TypedArray& array, size_t count) {
    const ChunkFormat format = array.format(count, sizeof(T));
    ChunkLayout layout;
    locate_blocks(array.bytes->string, format, layout);  // before memory is taken on the sender's word
    const bool zstd = array.encoding == Encoding::bszstd;
    const size_t best_ratio = zstd ? 32768 : 255;
    if (format.decoded_bytes / best_ratio > array.bytes->string.size()) {
        fail("{} bytes of {} cannot decode to {}", array.bytes->string.size(), zstd ? "zstd" : "LZ4",
             format.decoded_bytes);
    }
    std::vector<T> values(count);
    ChunkDecoder{}.decode(array.bytes->string, format, writable_bytes_of(values).data());
    return values;
}

SharedArray<uint32_t> decode_integers(const TypedArray& array, size_t count) {
    return with_pixel_bits(array.integer_type(), [&]<class Bits>(Bits) {
        std::vector<Bits> values = decode<Bits>(array, count);
        if constexpr (sizeof(Bits) == sizeof(uint32_t)) {
            return share(std::move(values));
        } else {
            return share(std::vector<uint32_t>(values.begin(), values.end()));
        }
    });
}

void write_typed(cbor::Writer& out, uint64_t tag, Encoding encoding, size_t element_bytes, ByteSpan chunk) {
    out.tag(tag);
    if (encoding != Encoding::raw) {
        out.tag(compressed_tag).array(3).value(name_of(encoding)).value(encoding == Encoding::lz4 ? 0 : element_bytes);
    }
    out.bytes(chunk);
}

cbor::Writer& begin_2d(cbor::Writer& out, uint32_t width, uint32_t height) {
    return out.tag(row_major_tag).array(2).array(2).value(height).value(width);
}

}  // namespace

EncodedImage read_image(const cbor::Item& array, const SharedBytes& message) {
    const auto [width, height, values] = read_2d(array);
    const cbor::Item& bytes = *values.bytes;
    EncodedImage image{{},
                       width,
                       height,
                       values.tag == float32_tag ? PixelType::float32 : values.integer_type(),
                       values.encoding,
                       bytes.joined ? SharedBytes{bytes.string, bytes.joined} : message.part(bytes.string)};
    image.found_offsets =
        find_block_offsets(image.chunk.view, values.format(image.pixel_count(), bytes_per_pixel(image.type)));
    return image;
}

SharedArray<uint32_t> read_mask(const cbor::Item& array, uint32_t width, uint32_t height) {
    return decode_integers(read_2d(array, width, height), size_t{width} * height);
}

SharedArray<float> read_flatfield(const cbor::Item& array, uint32_t width, uint32_t height) {
    const TypedArray values = read_2d(array, width, height);
    if (values.tag != float32_tag) fail("tag {} is not a little-endian float32 array", values.tag);
    return share(decode<float>(values, size_t{width} * height));
}

SharedArray<uint32_t> read_table(const cbor::Item& array) {
    const TypedArray values = read_typed(array);
    const ByteSpan chunk = values.bytes->string;
    const bool has_header = values.encoding != Encoding::raw && chunk.size() >= sizeof(uint64_t);
    const uint64_t count =
        (has_header ? load_big_endian<uint64_t>(chunk.data()) : chunk.size()) / bytes_per_pixel(values.integer_type());
    constexpr uint64_t longest = 1 << 24;
    if (count > longest) fail("it has more than {} entries", longest);
    return decode_integers(values, count);
}

void write_image(cbor::Writer& out, const EncodedImage& image) {
    write_typed(begin_2d(out, image.width, image.height), tag_of(image.type), image.encoding,
                bytes_per_pixel(image.type), image.chunk.view);
}

void write_mask(cbor::Writer& out, const std::vector<uint32_t>& mask, uint32_t width, uint32_t height) {
    write_typed(begin_2d(out, width, height), tag_of(PixelType::uint32), Encoding::bslz4, sizeof(uint32_t),
                encode_chunk(bytes_of(mask), Encoding::bslz4, sizeof(uint32_t)));
}

void write_flatfield(cbor::Writer& out, const std::vector<float>& flatfield, uint32_t width, uint32_t height) {
    write_typed(begin_2d(out, width, height), float32_tag, Encoding::raw, sizeof(float), bytes_of(flatfield));
}

void write_table(cbor::Writer& out, const std::vector<uint32_t>& table) {
    write_typed(out, tag_of(PixelType::uint32), Encoding::raw, sizeof(uint32_t), bytes_of(table));
}

}  // namespace beambroker::v2
