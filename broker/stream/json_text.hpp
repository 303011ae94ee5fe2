#pragma once

#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace beambroker {

constexpr size_t max_json_bytes = 1'000'000;
constexpr int max_json_depth = 32;

/// Reads JSON that came from the network. Throws an Error if it is not valid, or is past the limits above.
nlohmann::json parse_json(std::string_view text);

}  // namespace beambroker
