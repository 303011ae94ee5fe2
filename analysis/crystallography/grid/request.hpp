#pragma once

#include <nlohmann/json_fwd.hpp>

#include "analysis/crystallography/grid/grid.hpp"

namespace beambroker {

/// Reads the `grid` of a `prepare` request, or throws with the key that is wrong.
Grid read_grid(const nlohmann::json& given);

}  // namespace beambroker
