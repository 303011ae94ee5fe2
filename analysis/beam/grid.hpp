#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "analysis/beam/sums.hpp"

namespace beambroker::beam {

/// A square of pixels, added up.
struct Cell {
    float counts = 0;
    float exposure = 0;  ///< valid pixels times their frames; 0 for a cell that is left out
    float x = 0;         ///< the middle of what was exposed, in pixels, so that a gap does not move the counts
    float y = 0;

    double mean() const { return double{counts} / exposure; }
};

/// One flag for each cell or pixel, [y, x].
using Flags = std::vector<uint8_t>;

struct Grid {
    uint32_t width = 0;
    uint32_t height = 0;
    uint32_t bin = 1;  ///< pixels along a cell's side
    std::vector<Cell> cells;

    /// With the smallest bin that gives about `most_cells` or fewer.
    static Grid of(const Sums& sums, size_t most_cells);
    Grid coarser(uint32_t factor) const;

    uint32_t longer_side() const { return width > height ? width : height; }
};

/// The indices of each 8-connected region of set flags.
std::vector<std::vector<uint32_t>> regions_of(Flags flags, uint32_t width);

/// Also sets the flags that are within `reach` of a set one, along both axes.
Flags widened(const Flags& flags, uint32_t width, uint32_t reach);

/// Calls `visit(index)` for the square that reaches this far from `index`, as far as it lies in the array.
template <class Visit>
void for_square(size_t index, size_t reach, size_t width, size_t height, const Visit& visit) {
    const size_t x = index % width;
    const size_t y = index / width;
    for (size_t row = y > reach ? y - reach : 0; row <= y + reach && row < height; ++row) {
        for (size_t column = x > reach ? x - reach : 0; column <= x + reach && column < width; ++column) {
            visit(row * width + column);
        }
    }
}

}  // namespace beambroker::beam
