#include "broker/stream/v1_reader.hpp"

#include <nlohmann/json.hpp>

#include "broker/stream/v1_header.hpp"
#include "broker/stream/v1_image.hpp"
#include "broker/stream/v1_parts.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::v1 {
namespace {

using nlohmann::json;

constexpr size_t most_parts = 16;  // a header with all arrays and an appendix has 9

SeriesKey key_in(const json& head) {
    return {whole_at(head, "series"), {}};
}

/// Times that cannot be read are left out; the frame is no worse for it.
void read_times(const SharedBytes& part, Frame& frame) {
    json times;
    try {
        times = object_in(part);
    } catch (const Error&) {
        return;
    }
    const auto seconds = [&](const char* key) {
        const json nanoseconds = times.value(key, json{});
        return nanoseconds.is_number() && nanoseconds >= 0 ? std::optional{nanoseconds.get<double>() / 1e9}
                                                           : std::nullopt;
    };
    frame.start_time_s = seconds("start_time");
    frame.real_time_s = seconds("real_time");
}

Frame read_v1_frame(const json& head, const RawMessage& message) {
    Frame frame{.series = key_in(head), .id = whole_at(head, "frame"), .message = message};
    std::vector<SharedBytes>& parts = frame.message.parts;
    if (parts.size() > 3) read_times(parts[3], frame);
    if (parts.size() > 4) frame.user_data_json = appendix_json(parts[4]);
    try {
        if (parts.size() < 3) fail("it has {} parts, and the pixels are the third", parts.size());
        frame.images.push_back(read_image(object_in(parts[1]), parts[2]));
    } catch (const std::runtime_error& error) {
        frame.defect = error.what();
    }
    return frame;
}

}  // namespace

Message read_message(const RawMessage& message) {
    if (message.parts.size() > most_parts) fail("it has more than {} parts", most_parts);
    const json head = object_in(message.parts.front());
    const std::string htype = text_at(head, "htype");
    if (htype.starts_with("dimage-")) return read_v1_frame(head, message);
    if (htype.starts_with("dseries_end-")) return End{key_in(head)};
    if (htype.starts_with("dheader-")) {
        const bool has_settings = head.value("header_detail", json{}) != "none";
        return read_header(key_in(head), has_settings, std::span{message.parts}.subspan(1));
    }
    fail("its htype, \"{}\", is none of dheader, dimage and dseries_end, nor a camera's", printable(htype));
}

}  // namespace beambroker::v1
