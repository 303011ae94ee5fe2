#include "config/json_text.hpp"

#include <nlohmann/json.hpp>

#include "core/error.hpp"

namespace beambroker {
namespace {

/// The library can do this through a callback, but then takes a time that grows with the square of the length.
void check_depth(std::string_view text) {
    int depth = 0;
    bool quoted = false;
    for (size_t i = 0; i < text.size(); ++i) {
        const char letter = text[i];
        if (letter == '"') quoted = !quoted;
        if (quoted) {
            i += letter == '\\' ? 1 : 0;
        } else if (letter == '[' || letter == '{') {
            if (++depth > max_json_depth) fail("JSON may be nested at most {} deep", max_json_depth);
        } else if (letter == ']' || letter == '}') {
            --depth;
        }
    }
}

}  // namespace

nlohmann::json parse_json(std::string_view text) {
    if (text.size() > max_json_bytes) fail("JSON may have at most {} bytes", max_json_bytes);
    check_depth(text);
    try {
        return nlohmann::json::parse(text);
    } catch (const nlohmann::json::parse_error& error) {
        fail("the JSON is not valid at byte {}", error.byte);
    } catch (const nlohmann::json::out_of_range&) {
        fail("the JSON has a number that is too large");
    }
}

SharedBytes json_part(const nlohmann::json& value) {
    const std::string text = value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    return SharedBytes::from({text.begin(), text.end()});
}

}  // namespace beambroker
