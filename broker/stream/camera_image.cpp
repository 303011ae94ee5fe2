#include "broker/stream/camera_image.hpp"

#include <algorithm>

#include <lz4.h>
#include <nlohmann/json.hpp>
#include <zlib.h>

#include "broker/sources/number_array.hpp"
#include "broker/stream/v1_parts.hpp"
#include "core/error.hpp"
#include "core/series.hpp"
#include "core/text.hpp"

namespace beambroker::camera {
namespace {

using nlohmann::json;

/// x, then y.
std::array<uint64_t, 2> read_shape(const json& head, bool fastest_first) {
    const json shape = head.value("shape", json{});
    const auto is_whole = [](const json& side) { return side.is_number_unsigned(); };
    if (!shape.is_array() || shape.empty() || !std::all_of(shape.begin(), shape.end(), is_whole)) {
        fail("\"shape\" is not a list of sizes");
    }
    auto sides = shape.get<std::vector<uint64_t>>();
    if (!fastest_first) std::ranges::reverse(sides);
    while (sides.size() > 2 && sides.back() == 1) sides.pop_back();
    if (sides.size() > 2) fail("its shape, {}, is not that of one grey image", printable(shape.dump()));
    sides.resize(2, 1);
    check_image_size(sides[0], sides[1]);
    return {sides[0], sides[1]};
}

NumberType read_type(const json& head) {
    const std::string name = lower_case(v1::text_at(head, "type"));
    for (const auto& [prefix, kind] : {std::pair{"uint", NumberType::Kind::unsigned_integer},
                                       {"int", NumberType::Kind::signed_integer},
                                       {"float", NumberType::Kind::floating}}) {
        for (const size_t bytes : {1U, 2U, 4U, 8U}) {
            if (name == prefix + std::to_string(8 * bytes)) return NumberType::of(kind, bytes);
        }
    }
    fail("\"{}\" is not a type of integers or floats", printable(name));
}

/// The first of these keys that has a text which is not empty.
std::string first_text(const json& head, std::initializer_list<const char*> keys) {
    for (const char* key : keys) {
        if (head.value(key, json{}).is_null()) continue;
        if (const std::string text = v1::text_at(head, key); !text.empty()) return lower_case(text);
    }
    return {};
}

std::endian read_order(const json& head) {
    const std::string order = first_text(head, {"endianness", "endianess"});
    if (order == "big") return std::endian::big;
    if (!order.empty() && order != "little") fail("its endianness, \"{}\", is not little or big", printable(order));
    return std::endian::little;
}

bool has_chunk_header(ByteSpan blob, size_t decoded_bytes) {
    return blob.size() >= sizeof(uint64_t) && load_big_endian<uint64_t>(blob.data()) == decoded_bytes;
}

/// Before memory is taken on the sender's word.
void require_enough(ByteSpan blob, size_t decoded_bytes, size_t best_ratio) {
    if (decoded_bytes / best_ratio > blob.size()) fail("{} bytes cannot decode to {}", blob.size(), decoded_bytes);
}

/// The bitshuffle library itself leaves out the header that HDF5's filter has.
SharedBytes as_bslz4_chunk(const SharedBytes& blob, const ChunkFormat& format) {
    if (format.element_bytes > sizeof(uint32_t)) fail("bslz4 is not supported for pixels of 64 bits");
    require_enough(blob.view, format.decoded_bytes, 255);
    SharedBytes chunk = blob;
    if (!has_chunk_header(blob.view, format.decoded_bytes)) {
        Bytes framed;
        append_big_endian<uint64_t>(framed, format.decoded_bytes);
        append_big_endian<uint32_t>(framed, default_block_bytes);
        append(framed, blob.view);
        chunk = SharedBytes::from(std::move(framed));
    }
    ChunkLayout layout;
    locate_blocks(chunk.view, format, layout);
    return chunk;
}

Bytes from_lz4(ByteSpan blob, size_t decoded_bytes) {
    require_enough(blob, decoded_bytes, 255);
    if (has_chunk_header(blob, decoded_bytes)) return decode_chunk(blob, {Encoding::lz4, 1, decoded_bytes});
    if (std::max(blob.size(), decoded_bytes) > LZ4_MAX_INPUT_SIZE) fail("it is too large for one LZ4 block");
    Bytes values(decoded_bytes);
    const int size = static_cast<int>(decoded_bytes);
    if (blob.empty() ||
        LZ4_decompress_safe(reinterpret_cast<const char*>(blob.data()), reinterpret_cast<char*>(values.data()),
                            static_cast<int>(blob.size()), size) != size) {
        fail("its LZ4 block does not decode to {} bytes", decoded_bytes);
    }
    return values;
}

Bytes from_zlib(ByteSpan blob, size_t decoded_bytes) {
    require_enough(blob, decoded_bytes, 1032);
    Bytes values(decoded_bytes);
    uLongf size = decoded_bytes;
    uLong used = blob.size();
    if (uncompress2(values.data(), &size, blob.data(), &used) != Z_OK || size != decoded_bytes || used != blob.size()) {
        fail("its zlib stream does not decode to {} bytes", decoded_bytes);
    }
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

SharedBytes decode_blob(const std::string& encoding, const SharedBytes& blob, size_t element_bytes, size_t bytes) {
    const bool shuffled = encoding.starts_with("s-");
    const std::string codec = encoding.substr(shuffled ? 2 : 0);
    SharedBytes values = blob;
    if (encoding == "bslz4") {
        const ChunkFormat format{Encoding::bslz4, element_bytes, bytes};
        values = SharedBytes::from(decode_chunk(as_bslz4_chunk(blob, format).view, format));
    } else if (codec == "lz4") {
        values = SharedBytes::from(from_lz4(blob.view, bytes));
    } else if (codec.starts_with("zlib")) {
        values = SharedBytes::from(from_zlib(blob.view, bytes));
    } else if (!codec.empty() && codec != "none") {
        fail("its compression, \"{}\", is none of bslz4, lz4 and zlib", printable(encoding));
    }
    if (values.size() != bytes) fail("it has {} bytes of pixels, but its shape and type need {}", values.size(), bytes);
    return shuffled ? SharedBytes::from(bytes_unshuffled(values.view, element_bytes)) : values;
}

/// A file can be read again, but a camera's frame is the only copy, so it is never rounded.
Bytes narrowed(const NumberArray& array, PixelType type) {
    try {
        return array.pixels(type);
    } catch (const Error& error) {
        fail("{}, so set the camera to send {}", error.what(), name_of(type));
    }
}

}  // namespace

EncodedImage read_image(const json& head, bool fastest_first, const SharedBytes& blob) {
    const auto [width, height] = read_shape(head, fastest_first);
    const NumberType sent = read_type(head);
    const std::endian order = read_order(head);
    const std::string encoding = first_text(head, {"compression", "encoding", "cmpr"});
    const bool floating = sent.kind == NumberType::Kind::floating;
    const PixelType type = floating ? PixelType::float32
                                    : *pixel_type_with(std::min(sent.bytes, sizeof(uint32_t)),
                                                       sent.kind == NumberType::Kind::signed_integer);
    EncodedImage image{channel_name, static_cast<uint32_t>(width), static_cast<uint32_t>(height), type,
                       Encoding::bslz4};
    const bool as_stored = sent.bytes == bytes_per_pixel(type) && order == std::endian::little;
    if (as_stored && encoding == "bslz4") {
        image.chunk = as_bslz4_chunk(blob, image.format());
        return image;
    }
    SharedBytes values = decode_blob(encoding, blob, sent.bytes, image.pixel_count() * sent.bytes);
    if (!as_stored) {
        NumberArray array = NumberArray::copy_of(values.view, width, height, sent, order);
        values =
            SharedBytes::from(sent.bytes == bytes_per_pixel(type) ? std::move(array.values) : narrowed(array, type));
    }
    image.chunk = SharedBytes::from(encode_chunk(values.view, image.encoding, bytes_per_pixel(type)));
    return image;
}

}  // namespace beambroker::camera
