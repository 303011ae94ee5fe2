#pragma once

#include "analysis/beam/grid.hpp"
#include "analysis/beam/rings.hpp"

namespace beambroker::beam {

/// The cells of every region that has less than half of its rings' counts, beyond doubt; with them, the
/// half-shadow that joins them, and one more cell all round.
Flags find_shadow(const Grid& grid, const Rings& rings);

/// Empties the shadow's cells, and those out to twice the stop's radius: its soft edge and its halo are rings about
/// the stop, which is seldom just on the beam.
void leave_out_shadow(Grid& grid, const Rings& rings, const Flags& shadow);

}  // namespace beambroker::beam
