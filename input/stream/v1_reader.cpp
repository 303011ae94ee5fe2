#include <algorithm>

#include <lz4.h>
#include <nlohmann/json.hpp>

#include "core/bitshuffle.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "input/stream/v1.hpp"
#include "input/stream/v1_parts.hpp"
#include "input/user_data.hpp"

namespace beambroker::v1 {
namespace {

using nlohmann::json;

constexpr size_t most_parts = 16;  // a header with all arrays and an appendix has 9

struct BlobEncoding {
    Encoding encoding = Encoding::raw;
    bool only_shuffled = false;
    bool big_endian = false;
};

/// The grammar is [bs<bits>][[-]lz4][<|>]. zstd after a shuffle is an addition, so that V1 can carry all that V2 can.
BlobEncoding parse_encoding(const std::string& text, PixelType type) {
    std::string_view rest = text;
    const auto take = [&](std::string_view prefix) {
        const bool found = rest.starts_with(prefix);
        if (found) rest.remove_prefix(prefix.size());
        return found;
    };
    BlobEncoding parsed;
    const bool shuffled = take(fmt::format("bs{}", 8 * bytes_per_pixel(type)));
    take("-");
    if (take("lz4")) {
        parsed.encoding = shuffled ? Encoding::bslz4 : Encoding::lz4;
    } else if (shuffled && take("zstd")) {
        parsed.encoding = Encoding::bszstd;
    } else {
        parsed.only_shuffled = shuffled;
    }
    parsed.big_endian = !take("<") && take(">");
    if (!rest.empty()) fail("\"{}\" is not an encoding of {} pixels", printable(text), name_of(type));
    return parsed;
}

SharedBytes frame_bare_block(SharedBytes& blob, size_t decoded_bytes) {
    constexpr size_t best_ratio = 255;
    if (decoded_bytes / best_ratio > blob.size() || blob.size() > LZ4_MAX_INPUT_SIZE) {
        fail("{} bytes of LZ4 cannot decode to {}", blob.size(), decoded_bytes);
    }
    Bytes chunk;
    append_big_endian<uint64_t>(chunk, decoded_bytes);
    append_big_endian(chunk, static_cast<uint32_t>(decoded_bytes));
    append_big_endian(chunk, static_cast<uint32_t>(blob.size()));
    const size_t header_bytes = chunk.size();
    append(chunk, blob.view);
    if (blob.size() != decoded_bytes) {
        SharedBytes framed = SharedBytes::from(std::move(chunk));
        blob = framed.part(framed.view.subspan(header_bytes));
        return framed;
    }
    // In a chunk, a block that is as long as its contents means one that is not compressed.
    const int size = static_cast<int>(decoded_bytes);
    if (LZ4_decompress_safe(reinterpret_cast<const char*>(blob.view.data()),
                            reinterpret_cast<char*>(&chunk[header_bytes]), size, size) != size) {
        fail("its LZ4 block does not decode");
    }
    return SharedBytes::from(std::move(chunk));
}

Bytes unshuffled(const Bytes& planes, size_t element_bytes) {
    Bytes pixels = planes;  // up to 7 elements at the end are not shuffled
    for (size_t at = 0; at < planes.size(); at += default_block_bytes) {
        const size_t count = std::min(default_block_bytes, planes.size() - at) / element_bytes / 8 * 8;
        if (count > 0) bit_unshuffle(&planes[at], &pixels[at], count, element_bytes);
    }
    return pixels;
}

/// For the forms that no HDF5 filter has, and that no detector is known to send.
void compress_anew(EncodedImage& image, const BlobEncoding& sent) {
    const size_t element_bytes = bytes_per_pixel(image.type);
    Bytes pixels = decode_chunk(image.chunk.view, image.format());
    if (sent.only_shuffled) pixels = unshuffled(pixels, element_bytes);
    for (size_t at = 0; sent.big_endian && at < pixels.size(); at += element_bytes) {
        std::ranges::reverse(std::span{pixels}.subspan(at, element_bytes));
    }
    image.encoding = Encoding::bslz4;
    image.chunk = SharedBytes::from(encode_chunk(pixels, image.encoding, element_bytes));
    image.found_offsets = nullptr;
}

/// Gives the pixels as a chunk that HDF5's filters can read. Where that takes a header before the blob, `blob` is
/// pointed at the copy, so that the frame does not hold its bytes twice. Throws if they are not what is described.
EncodedImage read_described_image(const json& description, SharedBytes& blob) {
    const auto [width, height] = shape_in(description);
    check_image_size(width, height);
    const std::string type_name = text_at(description, "type");
    const std::optional<PixelType> type = pixel_type_named(type_name);
    if (!type) fail("\"{}\" is not float32 or an integer type of 8, 16 or 32 bits", printable(type_name));
    if (description.contains("size") && whole_at(description, "size") != blob.size()) {
        fail("it has {} bytes, but {} were announced", blob.size(), whole_at(description, "size"));
    }
    const BlobEncoding sent = parse_encoding(text_at(description, "encoding"), *type);
    EncodedImage image{only_channel, static_cast<uint32_t>(width), static_cast<uint32_t>(height), *type, sent.encoding,
                       blob};
    // Some simulators send LZ4 in a chunk's framing. That begins with 0, which a bare block cannot.
    if (sent.encoding == Encoding::lz4 && blob.size() > 0 && blob.view.front() != 0) {
        image.chunk = frame_bare_block(blob, image.format().decoded_bytes);
    }
    image.found_offsets = find_block_offsets(image.chunk.view, image.format());
    if (sent.only_shuffled || sent.big_endian) compress_anew(image, sent);
    return image;
}

SeriesKey key_in(const json& head) {
    return {whole_at(head, "series"), {}};
}

/// Adds the fields of a part that are not `known`.
void collect_others(json part, std::initializer_list<const char*> known, json& others) {
    for (const char* key : known) part.erase(key);
    for (const auto& [key, value] : part.items()) others[key] = std::move(value);
}

std::string text_unless_null(const json& fields) {
    return fields.is_null() ? "" : fields.dump(-1, ' ', false, json::error_handler_t::replace);
}

/// A time that cannot be read is kept as an unknown field is; the frame is no worse for it.
void read_times(const SharedBytes& part, Frame& frame, json& others) {
    json times = parse_or_null(text_of(part.view));
    if (!times.is_object()) return;
    const auto take_seconds = [&](const char* key) -> std::optional<double> {
        const json nanoseconds = times.value(key, json{});
        if (!nanoseconds.is_number() || nanoseconds < 0) return std::nullopt;
        times.erase(key);
        return nanoseconds.get<double>() / 1e9;
    };
    frame.start_time_s = take_seconds("start_time");
    if (frame.start_time_s) frame.stop_time_s = take_seconds("stop_time");
    frame.real_time_s = take_seconds("real_time");
    collect_others(std::move(times), {"htype"}, others);
}

Frame read_v1_frame(const json& head, const RawMessage& message) {
    Frame frame{.series = key_in(head), .id = whole_at(head, "frame"), .message = message};
    std::vector<SharedBytes>& parts = frame.message.parts;
    json others;
    collect_others(head, {"htype", "series", "frame", "hash"}, others);
    if (parts.size() > 3) read_times(parts[3], frame, others);
    if (parts.size() > 4) frame.user_data_json = appendix_json(parts[4]);
    for (size_t i = 5; i < parts.size(); ++i) {
        if (parts[i].size() > 0) others[fmt::format("part_{}", i + 1)] = json::parse(appendix_json(parts[i]));
    }
    try {
        if (parts.size() < 3) fail("it has {} parts, and the pixels are the third", parts.size());
        const json description = object_in(parts[1]);
        collect_others(description, {"htype", "shape", "type", "encoding", "size"}, others);
        frame.images.push_back(read_described_image(description, parts[2]));
    } catch (const std::runtime_error& error) {
        frame.defect = error.what();
    }
    frame.other_fields_json = text_unless_null(others);
    return frame;
}

End read_v1_end(const json& head) {
    json others;
    collect_others(head, {"htype", "series"}, others);
    return {key_in(head), text_unless_null(others)};
}

}  // namespace

Message read_message(const RawMessage& message) {
    if (message.parts.size() > most_parts) fail("it has more than {} parts", most_parts);
    const json head = object_in(message.parts.front());
    const std::string htype = text_at(head, "htype");
    if (htype.starts_with("dimage-")) return read_v1_frame(head, message);
    if (htype.starts_with("dseries_end-")) return read_v1_end(head);
    if (htype.starts_with("dheader-")) {
        const bool has_settings = head.value("header_detail", json{}) != "none";
        return read_header(key_in(head), has_settings, std::span{message.parts}.subspan(1));
    }
    fail("its htype, \"{}\", is none of dheader, dimage and dseries_end, nor a camera's", printable(htype));
}

}  // namespace beambroker::v1
