#pragma once

#include <string>

namespace beambroker::cli {

/// The daemon's answer to `status`, for people.
std::string status_table(const std::string& reply);

}  // namespace beambroker::cli
