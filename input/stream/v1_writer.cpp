#include <algorithm>
#include <cmath>

#include <lz4.h>
#include <nlohmann/json.hpp>

#include "config/json_text.hpp"
#include "core/error.hpp"
#include "input/md5.hpp"
#include "input/stream/v1.hpp"
#include "input/stream/v2_writer.hpp"

namespace beambroker::v1 {
namespace {

using nlohmann::json;

SharedBytes text_part(std::string_view text) {
    return SharedBytes::from({text.begin(), text.end()});
}

void add_appendix(RawMessage& message, const std::string& user_data_json) {
    if (user_data_json.empty()) return;
    const json value = json::parse(user_data_json, nullptr, false);
    message.parts.push_back(text_part(value.is_string() ? value.get<std::string>() : user_data_json));
}

/// The fields of a V2 start, under V1's names.
json settings_of(const SeriesHeader& header) {
    for (const GoniometerAxis& axis : header.goniometer) {
        if (!axis.is_even()) fail("{} does not move in even steps, which Stream V1 cannot say; use V2", axis.name);
    }
    cbor::Writer start;
    v2::write_start(start, header, v2::Arrays::none);
    json settings = json::parse(cbor::parse(start.view()).to_json());
    for (const v2::Alias& alias : aliases) {
        const std::string name{alias.in_v2};
        if (settings.contains(name)) settings[std::string{alias.sent_as}] = settings[name];
        settings.erase(name);
    }
    const json axes = settings.value("goniometer", json::object());
    for (const std::string axis : axis_names) {
        const json angles = axes.value(axis, json::object());
        settings[axis + "_start"] = angles.value("start", 0.0);
        settings[axis + "_increment"] = angles.value("increment", 0.0);
    }
    for (const char* key : {"type", "series_id", "series_unique_id", "number_of_images", "image_dtype", "channels",
                            "threshold_energy", "goniometer", "user_data"}) {
        settings.erase(key);
    }
    settings.update({{"nimages", header.frame_count.value_or(0)}, {"ntrigger", 1}, {"trigger_mode", "ints"}});
    if (header.pixel_type == PixelType::float32) settings["image_dtype"] = name_of(*header.pixel_type);
    if (header.pixel_type) settings["bit_depth_image"] = 8 * bytes_per_pixel(*header.pixel_type);
    if (const auto& threshold_eV = header.channels.front().threshold_eV) settings["threshold_energy"] = *threshold_eV;
    return settings;
}

template <class T>
void add_array(RawMessage& message, const char* htype, const SharedArray<T>& values, size_t width) {
    if (!values) return;
    message.parts.push_back(json_part({{"htype", htype},
                                       {"shape", {width, values->size() / width}},
                                       {"type", std::is_same_v<T, float> ? "float32" : "uint32"}}));
    message.parts.push_back({bytes_of(*values), values});
}

/// "bs16-lz4<" and the like.
std::string encoding_text(Encoding encoding, PixelType type) {
    if (encoding == Encoding::raw) return "<";
    if (encoding == Encoding::lz4) return "lz4<";
    return fmt::format("bs{}-{}<", 8 * bytes_per_pixel(type), encoding == Encoding::bslz4 ? "lz4" : "zstd");
}

/// What V1 sends for an image: its chunk, except that LZ4 is one bare block.
SharedBytes blob_of(const EncodedImage& image) {
    if (image.encoding != Encoding::lz4) return image.chunk;
    const Bytes pixels = decode_chunk(image.chunk.view, image.format());
    Bytes block(static_cast<size_t>(LZ4_compressBound(static_cast<int>(pixels.size()))));
    const int size =
        LZ4_compress_default(reinterpret_cast<const char*>(pixels.data()), reinterpret_cast<char*>(block.data()),
                             static_cast<int>(pixels.size()), static_cast<int>(block.size()));
    if (size <= 0) fail("LZ4 cannot compress a block of {} bytes", pixels.size());
    block.resize(static_cast<size_t>(size));
    return SharedBytes::from(std::move(block));
}

uint64_t nanoseconds(double seconds) {
    return static_cast<uint64_t>(std::llround(std::clamp(seconds, 0.0, 1e9) * 1e9));
}

}  // namespace

RawMessage header_message(const SeriesHeader& header, Dialect::HeaderDetail detail) {
    constexpr std::array detail_names{"all", "basic", "none"};
    RawMessage message{{json_part({{"htype", "dheader-1.0"},
                                   {"series", header.key.id},
                                   {"header_detail", detail_names.at(static_cast<size_t>(detail))}})}};
    if (detail != Dialect::HeaderDetail::none) message.parts.push_back(json_part(settings_of(header)));
    if (detail == Dialect::HeaderDetail::all) {
        add_array(message, "dflatfield-1.0", header.channels.front().flatfield, header.width);
        add_array(message, "dpixelmask-1.0", header.channels.front().mask, header.width);
        add_array(message, "dcountrate_table-1.0", header.countrate_pairs, 2);
    }
    add_appendix(message, header.user_data_json);
    return message;
}

RawMessage image_message(const SeriesHeader& header, const Frame& frame) {
    const EncodedImage& image = frame.images.front();
    const SharedBytes blob = blob_of(image);
    const SharedBytes description = json_part({{"htype", "dimage_d-1.0"},
                                               {"shape", {image.width, image.height}},
                                               {"type", name_of(image.type)},
                                               {"encoding", encoding_text(image.encoding, image.type)},
                                               {"size", blob.size()}});
    const double start_s = frame.start_time_s.value_or(header.frame_time_s.value_or(0) * static_cast<double>(frame.id));
    const double real_s = frame.real_time_s.value_or(header.count_time_s.value_or(0));
    RawMessage message{{json_part({{"htype", "dimage-1.0"},
                                   {"series", header.key.id},
                                   {"frame", frame.id},
                                   {"hash", md5_in_hexadecimal(description.view)}}),
                        description, blob,
                        json_part({{"htype", "dconfig-1.0"},
                                   {"start_time", nanoseconds(start_s)},
                                   {"stop_time", nanoseconds(frame.stop_time_s.value_or(start_s + real_s))},
                                   {"real_time", nanoseconds(real_s)}})}};
    add_appendix(message, frame.user_data_json);
    return message;
}

RawMessage end_message(const SeriesKey& key) {
    return {{json_part({{"htype", "dseries_end-1.0"}, {"series", key.id}})}};
}

}  // namespace beambroker::v1
