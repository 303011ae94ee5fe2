#pragma once

#include "broker/series/grid_scan.hpp"
#include "broker/series/register.hpp"

namespace beambroker {

/// The scan for a grid that is being prepared, joined to the one that it names as its pair. Throws with the reason if
/// it could give no answer.
GridScanPtr book_grid(const Grid& grid, const Settings& settings, const SeriesRegister& known);

}  // namespace beambroker
