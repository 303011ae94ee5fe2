#pragma once

#include <nlohmann/json_fwd.hpp>

#include "core/series.hpp"

namespace beambroker {

/// As `parse_json`, but null where that throws.
nlohmann::json parse_or_null(std::string_view text);

/// Scan systems that do not use `prepare` put the file's name, and sometimes the sample's, in the start message's
/// user data. The name is not checked here: the writer decides whether it is safe. It may have a scan plan too.
void take_from_user_data(SeriesHeader& header);

/// The frame's role and angle, if its user data has them.
void take_from_user_data(Frame& frame);
/// The reverse. User data that is not an object moves into one.
void put_into_user_data(Frame& frame);
/// Takes `image_key` and `rotation_angle` out of its user data.
void drop_scan_keys(Frame& frame);

}  // namespace beambroker
