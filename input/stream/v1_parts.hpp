#pragma once

#include <array>
#include <string>

#include <nlohmann/json_fwd.hpp>

#include "core/bytes.hpp"

/// The JSON parts of a Stream V1 message. These throw an Error that names the key.
namespace beambroker::v1 {

nlohmann::json object_in(const SharedBytes& part);
uint64_t whole_at(const nlohmann::json& object, const char* key);
std::string text_at(const nlohmann::json& object, const char* key);
/// x, then y.
std::array<uint64_t, 2> shape_in(const nlohmann::json& object);

/// An appendix is any text. It becomes the JSON that it is, or else a JSON string. This one does not throw.
std::string appendix_json(const SharedBytes& part);

}  // namespace beambroker::v1
