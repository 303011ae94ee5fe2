#pragma once

#include <span>

#include "config/analysis_settings.hpp"
#include "core/grid.hpp"

/// From maps of scores to crystals.
namespace beambroker {

/// Cells that touch at a corner are joined too, or a needle that lies across the grid would fall apart.
GridAnswer find_crystals(const Grid& grid, std::span<const int32_t> scores, const GridSettings& settings);

/// Throws, with the reason, unless the two can give a position in space.
void require_pair(const Grid& first, const Grid& second);

/// Both grids see where a crystal lies along the rotation axis, and that tells which of their crystals are the same.
GridPairing pair_crystals(const Grid& first, const GridAnswer& in_first, const Grid& second,
                          const GridAnswer& in_second);

}  // namespace beambroker
