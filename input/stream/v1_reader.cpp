#include "input/stream/v1_reader.hpp"

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/stream/v1_image.hpp"
#include "input/stream/v1_parts.hpp"

namespace beambroker::v1 {
namespace {

using nlohmann::json;

constexpr size_t most_parts = 16;  // a header with all arrays and an appendix has 9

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
    json times;
    try {
        times = object_in(part);
    } catch (const Error&) {
        return;
    }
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
        frame.images.push_back(read_image(description, parts[2]));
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
