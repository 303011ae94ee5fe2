#include "input/user_data.hpp"

#include <nlohmann/json.hpp>

#include "config/json_text.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "input/scan_json.hpp"

namespace beambroker {
namespace {

using nlohmann::json;

constexpr size_t longest_name_bytes = 4096;

void fill_if_empty(std::string& value, const json& fields, const char* key) {
    const auto found = fields.find(key);
    if (!value.empty() || found == fields.end() || !found->is_string()) return;
    const auto& text = found->get_ref<const std::string&>();
    if (text.size() <= longest_name_bytes) value = valid_utf8(text);
}

bool is_one_word(std::string_view text) {
    return text.size() <= longest_name_bytes && text.find_first_of(" \t\r\n{}[]\"=,;") == std::string_view::npos;
}

void take_plan(const json& fields, SeriesHeader& header) {
    try {
        const auto given = fields.find("tomography");
        if (!header.scan_plan && given != fields.end() && given->is_object()) header.scan_plan = read_scan_plan(*given);
    } catch (const Error& error) {
        header.warnings.push_back(fmt::format("the scan plan in the user data is ignored: {}", error.what()));
    }
}

/// Null if the frame's user data cannot have any.
json fields_with_scan_keys(const Frame& frame) {
    const auto mentions = [&](const char* key) { return frame.user_data_json.find(key) != std::string::npos; };
    if (!mentions("image_key") && !mentions("rotation_angle")) return {};
    json fields = parse_or_null(frame.user_data_json);
    if (fields.is_string()) fields = parse_or_null(fields.get<std::string>());
    return fields;
}

}  // namespace

json parse_or_null(std::string_view text) {
    try {
        return parse_json(text);
    } catch (const Error&) {
        return {};
    }
}

void take_from_user_data(SeriesHeader& header) {
    json fields = parse_or_null(header.user_data_json);
    if (fields.is_string()) {
        // A detector's appendix is a text, so an object arrives as JSON inside one.
        const std::string text{trim(fields.get_ref<const std::string&>())};
        if (header.name.empty() && is_one_word(text)) header.name = valid_utf8(text);
        fields = parse_or_null(text);
    }
    if (fields.is_object()) {
        for (const char* key : {"file_prefix", "filename", "file_name", "name_pattern", "name"}) {
            fill_if_empty(header.name, fields, key);
        }
        fill_if_empty(header.sample_name, fields, "sample_name");
        fill_if_empty(header.instrument_name, fields, "instrument_name");
        fill_if_empty(header.source_name, fields, "source_name");
        take_plan(fields, header);
    }
    if (header.scan_plan && !header.frame_count) header.frame_count = header.scan_plan->frames();
    constexpr std::string_view placeholder = "$id";  // as in DECTRIS's name_pattern
    if (const size_t at = header.name.find(placeholder); at != std::string::npos) {
        header.name.replace(at, placeholder.size(), std::to_string(header.key.id));
    }
}

void take_from_user_data(Frame& frame) {
    if (const json fields = fields_with_scan_keys(frame); !fields.is_null()) take_scan_keys(fields, frame);
}

void drop_scan_keys(Frame& frame) {
    json fields = fields_with_scan_keys(frame);
    if (!fields.is_object()) return;
    for (const char* key : {"image_key", "rotation_angle"}) {
        fields.erase(key);
        if (fields.contains("ndattr") && fields["ndattr"].is_object()) fields["ndattr"].erase(key);
    }
    frame.user_data_json = fields.dump();
}

void put_into_user_data(Frame& frame) {
    if (!frame.role && !frame.angle_deg) return;
    json fields = parse_or_null(frame.user_data_json);
    if (!fields.is_null() && !fields.is_object()) fields = {{"user_data", std::move(fields)}};
    put_scan_keys(frame.role, frame.angle_deg, fields);
    frame.user_data_json = fields.dump();
}

}  // namespace beambroker
