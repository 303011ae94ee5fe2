#pragma once

#include "analysis/beam/grid.hpp"
#include "analysis/beam/rings.hpp"

namespace beambroker::beam {

/// The cells of every region that has less than the share `level` of its rings' counts, beyond doubt, and one more
/// cell all round.
Flags find_shadow(const Grid& grid, const Rings& rings, double level);

}  // namespace beambroker::beam
