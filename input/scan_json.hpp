#pragma once

#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "config/scan_request.hpp"
#include "core/scan_plan.hpp"

/// Scan plans, and the keys of single frames, as `prepare` and the streams word them.
namespace beambroker {

/// As `read_scan_plan`.
ScanPlanPtr parse_scan_plan(std::string_view text);
/// As a list of steps.
nlohmann::json to_json(const ScanPlan& plan);

/// Takes `image_key` and `rotation_angle` from an object, or else from its `ndattr`. One that cannot be read costs a
/// remark, and an image key then makes the frame invalid.
void take_scan_keys(const nlohmann::json& fields, Frame& frame);
void put_scan_keys(std::optional<FrameRole> role, std::optional<double> angle_deg, nlohmann::json& fields);

}  // namespace beambroker
