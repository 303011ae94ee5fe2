#include "input/stream/v1_parts.hpp"

#include <nlohmann/json.hpp>

#include "config/json_text.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::v1 {

using nlohmann::json;

json object_in(const SharedBytes& part) {
    json object = parse_json(text_of(part.view));
    if (!object.is_object()) fail("expected a JSON object");
    return object;
}

uint64_t whole_at(const json& object, const char* key) {
    const auto found = object.find(key);
    if (found == object.end()) fail("\"{}\" is missing", key);
    if (!found->is_number_unsigned()) fail("\"{}\" is not a whole number of 0 or more", key);
    return found->get<uint64_t>();
}

std::string text_at(const json& object, const char* key) {
    const auto found = object.find(key);
    if (found == object.end()) fail("\"{}\" is missing", key);
    if (!found->is_string()) fail("\"{}\" is not a text", key);
    return found->get<std::string>();
}

std::array<uint64_t, 2> shape_in(const json& object) {
    const json shape = object.value("shape", json{});
    const auto is_whole = [](const json& side) { return side.is_number_unsigned(); };
    if (!shape.is_array() || shape.size() < 2 || shape.size() > 3 ||
        !std::all_of(shape.begin(), shape.end(), is_whole)) {
        fail("\"shape\" is not [x, y]");
    }
    if (shape.size() == 3 && shape[2] > 1) fail("its shape has {} planes instead of one", shape[2].get<uint64_t>());
    return {shape[0].get<uint64_t>(), shape[1].get<uint64_t>()};
}

std::string appendix_json(const SharedBytes& part) {
    if (part.size() == 0) return {};
    try {
        return parse_json(text_of(part.view)).dump();
    } catch (const Error&) {
        return json(valid_utf8(text_of(part.view))).dump(-1, ' ', false, json::error_handler_t::replace);
    }
}

}  // namespace beambroker::v1
