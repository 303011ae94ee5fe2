#include "broker/stream/user_data.hpp"

#include <nlohmann/json.hpp>

#include "broker/stream/json_text.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

using nlohmann::json;

constexpr size_t longest_name_bytes = 4096;

json parse_or_null(std::string_view text) {
    try {
        return parse_json(text);
    } catch (const Error&) {
        return {};
    }
}

void fill_if_empty(std::string& value, const json& fields, const char* key) {
    const auto found = fields.find(key);
    if (!value.empty() || found == fields.end() || !found->is_string()) return;
    const auto& text = found->get_ref<const std::string&>();
    if (text.size() <= longest_name_bytes) value = valid_utf8(text);
}

bool is_one_word(std::string_view text) {
    return text.size() <= longest_name_bytes && text.find_first_of(" \t\r\n{}[]\"=,;") == std::string_view::npos;
}

}  // namespace

void take_names_from_user_data(SeriesHeader& header) {
    json fields = parse_or_null(header.user_data_json);
    if (fields.is_string()) {
        // A detector's appendix is a text, so an object arrives as JSON inside one.
        const std::string text{trim(fields.get_ref<const std::string&>())};
        if (is_one_word(text)) header.name = valid_utf8(text);
        fields = parse_or_null(text);
    }
    if (fields.is_object()) {
        for (const char* key : {"file_prefix", "filename", "file_name", "name_pattern", "name"}) {
            fill_if_empty(header.name, fields, key);
        }
        fill_if_empty(header.sample_name, fields, "sample_name");
        fill_if_empty(header.instrument_name, fields, "instrument_name");
        fill_if_empty(header.source_name, fields, "source_name");
    }
    constexpr std::string_view placeholder = "$id";  // as in DECTRIS's name_pattern
    if (const size_t at = header.name.find(placeholder); at != std::string::npos) {
        header.name.replace(at, placeholder.size(), std::to_string(header.key.id));
    }
}

}  // namespace beambroker
