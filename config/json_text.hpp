#pragma once

#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "core/bytes.hpp"

namespace beambroker {

constexpr size_t max_json_bytes = 1'000'000;
constexpr int max_json_depth = 32;

/// Reads JSON that came from the network. Throws an Error if it is not valid, or is past the limits above.
nlohmann::json parse_json(std::string_view text);

/// A message's part. Bytes that are not valid UTF-8 are replaced.
SharedBytes json_part(const nlohmann::json& value);

}  // namespace beambroker
