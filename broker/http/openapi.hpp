#pragma once

#include <string>

namespace beambroker::http {

/// openapi.json, with a path for each command.
std::string openapi_text();

/// Whether a command's key takes text, even text that looks like a number.
bool is_text_argument(const std::string& key);

}  // namespace beambroker::http
