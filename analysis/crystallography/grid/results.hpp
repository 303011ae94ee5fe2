#pragma once

#include "analysis/crystallography/grid/grid.hpp"
#include "core/results.hpp"

namespace beambroker {

/// /entry/grid, for a map that has its answer.
std::vector<SeriesResult> results_of(const GridMap& map);

}  // namespace beambroker
