#pragma once

#include <span>

#include "analysis/crystallography/grid/grid.hpp"
#include "config/group.hpp"

/// From maps of scores to crystals.
namespace beambroker {

struct GridSettings : SettingsGroup {
    double peak_share = get<double>("peak_share", 0.5, {.above = 0, .max = 1},
                                    "A cell belongs to a crystal if its score is at least this share of the best. For "
                                    "a crystal that stays below that, the share is of its own best.");
    double weakest_share = get<double>("weakest_share", 0.1, {.min = 0, .max = 1},
                                       "Such a weaker crystal is reported if it reaches this share of the best score.");
    int64_t min_spots = get<int64_t>("min_spots", 10, {.min = 1, .max = 1e6},
                                     "The fewest spots outside the ice rings that a cell of a crystal has.");
};

/// Cells that touch at a corner are joined too, or a needle that lies across the grid would fall apart.
GridAnswer find_crystals(const Grid& grid, std::span<const int32_t> scores, const GridSettings& settings);

/// Throws, with the reason, unless the two can give a position in space.
void require_pair(const Grid& first, const Grid& second);

/// Both grids see where a crystal lies along the rotation axis, and that tells which of their crystals are the same.
GridPairing pair_crystals(const Grid& first, const GridAnswer& in_first, const Grid& second,
                          const GridAnswer& in_second);

}  // namespace beambroker
