#include "input/stream/camera_writer.hpp"

#include <nlohmann/json.hpp>

#include "config/json_text.hpp"
#include "input/scan_json.hpp"
#include "input/stream/camera_reader.hpp"

namespace beambroker::camera {
namespace {

using nlohmann::json;
using Protocol = Dialect::Protocol;

json as_object(const std::string& user_data_json) {
    json value = json::parse(user_data_json, nullptr, false);
    if (value.is_discarded()) return json::object();
    return value.is_object() ? value : json{{"user_data", std::move(value)}};
}

json head_of(const char* htype, const Frame& frame) {
    const EncodedImage& image = frame.images.front();
    json head = as_object(frame.user_data_json);
    for (const char* key : format_keys) head.erase(key);
    head.update({{"htype", htype}, {"type", name_of(image.type)}, {"shape", {image.height, image.width}}});
    return head;
}

}  // namespace

RawMessage start_message(const SeriesHeader& header) {
    json metadata = as_object(header.user_data_json);
    if (header.scan_plan) metadata["tomography"] = to_json(*header.scan_plan);
    if (!header.sample_name.empty()) metadata["sample_name"] = header.sample_name;
    return {{json_part({{"htype", "header"}, {"msg_number", 0}, {"filename", header.name}}), json_part(metadata)}};
}

RawMessage end_message(const SeriesHeader& header) {
    return {{json_part({{"htype", "series_end"}, {"msg_number", header.frame_count.value_or(0) + 1}})}};
}

RawMessage image_message(Protocol protocol, const SeriesHeader& header, const Frame& frame) {
    const EncodedImage& image = frame.images.front();
    json head = head_of("array-1.0", frame);
    head["frame"] = frame.id;
    for (const char* key : {"msg_number", "image_key", "rotation_angle"}) head.erase(key);
    const bool compressed = protocol == Protocol::maxiv && image.encoding == Encoding::bslz4;
    if (protocol == Protocol::chunk) head.update({{"htype", "chunk-1.0"}, {"shape", {image.width, image.height}}});
    if (protocol == Protocol::maxiv) {
        head.update({{"htype", "image"}, {"msg_number", frame.id + 1}, {"compression", compressed ? "bslz4" : "none"}});
    }
    if (protocol == Protocol::adzmq) {
        const double since_s = header.frame_time_s.value_or(0) * static_cast<double>(frame.id);
        head.update({{"frame", frame.id + 1}, {"timeStamp", frame.start_time_s.value_or(since_s)}, {"encoding", ""}});
        if (!head["ndattr"].is_object()) head["ndattr"] = json::object();
    }
    const ScanPoint point = header.scan_plan ? scan_point(header, frame) : ScanPoint{.angle_deg = frame.angle_deg};
    put_scan_keys(header.scan_plan ? point.role : frame.role, point.angle_deg,
                  protocol == Protocol::adzmq ? head["ndattr"] : head);
    return {{json_part(head),
             compressed ? image.chunk : SharedBytes::from(decode_chunk(image.chunk.view, image.format()))}};
}

RawMessage compressed_message(const Frame& frame) {
    json head = head_of("array-1.0", frame);
    head["encoding"] = name_of(frame.images.front().encoding);
    return {{json_part(head), frame.images.front().chunk}};
}

}  // namespace beambroker::camera
