#include "broker/sequencer/start_marks.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "config/json_text.hpp"
#include "core/error.hpp"

namespace beambroker {
namespace {

/// Jungfraujoch sends its start on each of its outputs, and tells each writer apart by these.
std::string without_output_keys(const std::string& text) {
    if (text.find("socket_number") == std::string::npos && text.find("write_master_file") == std::string::npos)
        return text;
    nlohmann::json fields;
    try {
        fields = parse_json(text);
        if (fields.is_string()) fields = parse_json(fields.get<std::string>());
    } catch (const Error&) {
        return text;
    }
    if (!fields.is_object()) return text;
    for (const char* key : {"socket_number", "write_master_file", "writer_notification_zmq_addr"}) fields.erase(key);
    return fields.dump();
}

}  // namespace

StartMarks StartMarks::of(const SeriesHeader& start) {
    std::string rest = fmt::format("{} {} {} {} {}\n{}\n{}\n", start.width, start.height,
                                   start.pixel_type ? name_of(*start.pixel_type) : "", start.count_time_s.value_or(0),
                                   start.frame_time_s.value_or(0), start.name, start.sample_name);
    for (const Channel& channel : start.channels) {
        rest += fmt::format("{} {}\n", channel.name, channel.threshold_eV.value_or(0));
    }
    for (const GoniometerAxis& axis : start.goniometer) {
        rest += fmt::format("{} {} {}\n", axis.name, axis.start_deg, axis.increment_deg);
    }
    rest += without_output_keys(start.user_data_json) + without_output_keys(start.other_fields_json);
    return {start.arm_date, start.frame_count, start.geometry, checksum_of(bytes_of(rest))};
}

}  // namespace beambroker
