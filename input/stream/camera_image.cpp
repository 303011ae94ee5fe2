#include "input/stream/camera_image.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/series.hpp"
#include "core/text.hpp"
#include "input/number_array.hpp"
#include "input/stream/camera_codecs.hpp"
#include "input/stream/v1_parts.hpp"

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
    const ArrayShape shape{width, height, sent.bytes};
    const bool as_stored = sent.bytes == bytes_per_pixel(type) && order == std::endian::little;
    if (as_stored && encoding == "bslz4") {
        image.chunk = as_bslz4_chunk(blob, shape);
        return image;
    }
    SharedBytes values = decode_blob(encoding, blob, shape);
    if (!as_stored) {
        NumberArray array = NumberArray::copy_of(values.view, width, height, sent, order);
        values =
            SharedBytes::from(sent.bytes == bytes_per_pixel(type) ? std::move(array.values) : narrowed(array, type));
    }
    image.chunk = SharedBytes::from(encode_chunk(values.view, image.encoding, bytes_per_pixel(type)));
    return image;
}

}  // namespace beambroker::camera
