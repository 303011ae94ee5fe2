#include "input/stream/camera_reader.hpp"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "config/json_text.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "input/number_array.hpp"
#include "input/scan_json.hpp"
#include "input/stream/camera_adzmq.hpp"
#include "input/stream/camera_codecs.hpp"
#include "input/stream/v1_parts.hpp"
#include "input/user_data.hpp"

namespace beambroker::camera {
namespace {

using nlohmann::json;

/// Python and C++ print numbers that are not finite as words that JSON does not have.
std::string with_nulls(std::string_view text) {
    constexpr std::array<std::string_view, 8> words{"-Infinity", "Infinity", "NaN",  "-nan(ind)",
                                                    "-nan",      "nan",      "-inf", "inf"};
    std::string mended;
    for (bool quoted = false; !text.empty();) {
        const auto* word = std::ranges::find_if(words, [&](auto one) { return !quoted && text.starts_with(one); });
        const bool found = word != words.end();
        const std::string_view taken = found ? *word : text.substr(0, quoted && text.front() == '\\' ? 2 : 1);
        if (taken == "\"") quoted = !quoted;
        mended += found ? "null" : taken;
        text.remove_prefix(taken.size());
    }
    return mended;
}

std::string_view text_in(const SharedBytes& part) {
    const std::string_view text = text_of(part.view);
    return text.substr(0, text.size() - (text.ends_with('\0') ? 1 : 0));
}

/// Null if it is not JSON. Text in another encoding than UTF-8 must not cost a frame its row either.
json parse_leniently(std::string_view text) {
    if (text.size() > max_json_bytes) return {};
    if (json parsed = parse_or_null(text); !parsed.is_null()) return parsed;
    return parse_or_null(with_nulls(valid_utf8(text)));
}

/// Null if it is no header. Whatever ADZMQ's attributes are, they must not cost a frame its row.
json parse_head(std::string_view text) {
    const std::optional<adzmq::Header> header =
        text.size() <= max_json_bytes ? adzmq::split_header(text) : std::nullopt;
    if (!header) return parse_leniently(text);
    json attributes = header->is_verbatim ? adzmq::read_attributes(*header) : json{};
    if (attributes.is_null()) {
        if (json head = parse_leniently(text); !head.is_null()) return head;
        attributes = adzmq::read_attributes(*header);
    }
    json head = parse_leniently(std::string{header->fields} + "null}");
    if (!head.is_object()) return {};
    head.update(attributes.is_null() ? json{{"ndattr", adzmq::text_value(header->attributes)}} : attributes);
    return head;
}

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

/// Always gives bitshuffle-LZ4, which is the sender's own if it sent that. Throws unless every value is kept exactly.
EncodedImage read_camera_image(const json& head, bool fastest_first, const SharedBytes& blob) {
    const auto [width, height] = read_shape(head, fastest_first);
    const NumberType sent = read_type(head);
    const std::endian order = read_order(head);
    const std::string encoding = first_text(head, {"compression", "encoding", "cmpr"});
    const bool floating = sent.kind == NumberType::Kind::floating;
    const PixelType type = floating ? PixelType::float32
                                    : *pixel_type_with(std::min(sent.bytes, sizeof(uint32_t)),
                                                       sent.kind == NumberType::Kind::signed_integer);
    EncodedImage image{only_channel, static_cast<uint32_t>(width), static_cast<uint32_t>(height), type,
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

std::optional<uint64_t> message_number(const json& head) {
    const auto found = head.find("msg_number");
    return found != head.end() && found->is_number_unsigned() ? std::optional{found->get<uint64_t>()} : std::nullopt;
}

CameraFrame read_camera_frame(const std::string& htype, json head, const RawMessage& message) {
    const bool area_detector = head.contains("ndattr") || head.contains("timeStamp");
    // Before 1.4, ADZMQ put its htype in a list, and the fastest axis first under either name.
    const bool fastest_first = htype == "chunk-1.0" || (area_detector && head["htype"].is_array());
    CameraFrame read{.frame = {.id = v1::whole_at(head, "frame"), .message = message},
                     .message_number = message_number(head),
                     .announced = htype == "image",
                     .counts_from_zero = !area_detector};
    Frame& frame = read.frame;
    try {
        if (message.parts.size() != 2) fail("it has {} parts, instead of a header and pixels", message.parts.size());
        frame.images.push_back(read_camera_image(head, fastest_first, message.parts[1]));
    } catch (const std::runtime_error& error) {
        frame.defect = error.what();
    }
    take_scan_keys(head, frame);
    if (const json stamp = head.value("timeStamp", json{}); stamp.is_number()) frame.start_time_s = stamp.get<double>();
    for (const char* key : format_keys) head.erase(key);
    frame.user_data_json = head.dump();
    return read;
}

CameraStart read_start(json head, const RawMessage& message) {
    if (message.parts.size() > 2) fail("a header has at most 2 parts, not {}", message.parts.size());
    CameraStart start{plain_start(), message_number(head)};
    SeriesHeader& header = start.header;
    if (message.parts.size() > 1) {
        const json metadata = parse_leniently(text_in(message.parts[1]));
        header.user_data_json = metadata.is_null() ? v1::appendix_json(message.parts[1]) : metadata.dump();
    }
    if (const json name = head.value("filename", json{}); name.is_string()) {
        header.name = valid_utf8(name.get<std::string>());
    }
    head.erase("htype");
    header.other_fields_json = head.dump();
    take_from_user_data(header);
    return start;
}

CameraEnd read_camera_end(json head, const RawMessage& message) {
    CameraEnd end{message_number(head)};
    for (const char* key : {"htype", "msg_number"}) head.erase(key);
    if (head.empty()) return end;
    end.said.other_fields_json = head.dump();
    end.said.message = message;
    return end;
}

}  // namespace

SeriesHeader plain_start() {
    return {.start_date = std::chrono::system_clock::now(),
            .channels = {{only_channel}},
            .from_camera = true,
            .clock_has_offset = true};
}

std::optional<Message> read_message(const RawMessage& message) {
    json head = parse_head(text_in(message.parts.front()));
    if (!head.is_object()) return std::nullopt;
    json htype = head.value("htype", json{});
    if (htype.is_array() && !htype.empty()) htype = json(htype.front());
    if (htype == "header") return read_start(std::move(head), message);
    if (htype == "series_end") return read_camera_end(std::move(head), message);
    if (htype != "array-1.0" && htype != "chunk-1.0" && htype != "image") return std::nullopt;
    return read_camera_frame(htype.get<std::string>(), std::move(head), message);
}

}  // namespace beambroker::camera
