#pragma once

#include <nlohmann/json_fwd.hpp>

#include "core/scan_plan.hpp"

namespace beambroker {

constexpr double greatest_angle_deg = 1e9;

/// The short form or the list of steps. Throws an Error that names the key.
ScanPlanPtr read_scan_plan(const nlohmann::json& given);

}  // namespace beambroker
