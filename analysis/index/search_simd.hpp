#pragma once

#include "analysis/index/search.hpp"

namespace beambroker::indexing {

/// Fills in the best direction of each tile. `spots` has three quantised components for each.
void score_tiles(const Directions& directions, std::span<const int16_t> spots, ShellPeak* peaks);

}  // namespace beambroker::indexing
