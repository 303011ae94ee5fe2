#pragma once

#include <string>

#include "analysis/technique.hpp"

namespace beambroker::cli {

/// The daemon's answer to `status`, for people.
std::string status_table(const Json& status, const Techniques& techniques);

/// What the analysis found in a series, from its JSON, as lines for a terminal.
std::vector<std::string> results_in_words(const Json& series, const Techniques& techniques, bool at_length);

}  // namespace beambroker::cli
