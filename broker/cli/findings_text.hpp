#pragma once

#include <string>
#include <vector>

#include "broker/control/report_json.hpp"

namespace beambroker::cli {

/// Lines on the rates, cells, intensities, veto, grid and curves of a series, from its JSON.
std::vector<std::string> describe_findings(const Json& series);

}  // namespace beambroker::cli
