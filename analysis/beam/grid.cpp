#include "analysis/beam/grid.hpp"

#include <algorithm>
#include <cmath>

namespace beambroker::beam {
namespace {

/// Adds up squares of the cells that `cell_at(x, y)` gives.
template <class CellAt>
Grid binned(uint32_t width, uint32_t height, uint32_t factor, const CellAt& cell_at) {
    Grid grid{(width + factor - 1) / factor, (height + factor - 1) / factor, factor, {}};
    grid.cells.reserve(size_t{grid.width} * grid.height);
    for (uint32_t top = 0; top < height; top += factor) {
        for (uint32_t left = 0; left < width; left += factor) {
            double counts = 0;
            double exposure = 0;
            double moment_x = 0;
            double moment_y = 0;
            for (uint32_t y = top; y < top + factor && y < height; ++y) {
                for (uint32_t x = left; x < left + factor && x < width; ++x) {
                    const Cell part = cell_at(x, y);
                    if (part.exposure == 0) continue;
                    counts += part.counts;
                    exposure += part.exposure;
                    moment_x += double{part.exposure} * part.x;
                    moment_y += double{part.exposure} * part.y;
                }
            }
            grid.cells.push_back(exposure == 0 ? Cell{}
                                               : Cell{static_cast<float>(counts), static_cast<float>(exposure),
                                                      static_cast<float>(moment_x / exposure),
                                                      static_cast<float>(moment_y / exposure)});
        }
    }
    return grid;
}

}  // namespace

Grid Grid::of(const Sums& sums, size_t most_cells) {
    const double ratio = static_cast<double>(sums.pixels.size()) / static_cast<double>(most_cells);
    const auto bin = static_cast<uint32_t>(std::max(1.0, std::ceil(std::sqrt(ratio))));
    return binned(sums.width, sums.height, bin, [&](uint32_t x, uint32_t y) {
        const PixelSums& pixel = sums.pixels[size_t{y} * sums.width + x];
        return Cell{static_cast<float>(pixel.counts), static_cast<float>(pixel.valid), static_cast<float>(x) + 0.5F,
                    static_cast<float>(y) + 0.5F};
    });
}

Grid Grid::coarser(uint32_t factor) const {
    Grid grid = binned(width, height, factor, [&](uint32_t x, uint32_t y) { return cells[size_t{y} * width + x]; });
    grid.bin = bin * factor;
    return grid;
}

std::vector<std::vector<uint32_t>> regions_of(Flags flags, uint32_t width) {
    std::vector<std::vector<uint32_t>> regions;
    for (uint32_t start = 0; start < flags.size(); ++start) {
        if (flags[start] == 0) continue;
        flags[start] = 0;
        std::vector<uint32_t>& region = regions.emplace_back(1, start);
        for (size_t done = 0; done < region.size(); ++done) {
            for_square(region[done], 1, width, flags.size() / width, [&](size_t next) {
                if (flags[next] == 0) return;
                flags[next] = 0;
                region.push_back(static_cast<uint32_t>(next));
            });
        }
    }
    return regions;
}

Flags widened(const Flags& flags, uint32_t width, uint32_t reach) {
    const size_t height = flags.size() / width;
    Flags along_rows(flags.size());
    Flags wide(flags.size());
    for (size_t i = 0; i < flags.size(); ++i) {
        if (flags[i] == 0) continue;
        const size_t x = i % width;
        for_square(x, reach, width, 1, [&](size_t column) { along_rows[i - x + column] = 1; });
    }
    for (size_t i = 0; i < flags.size(); ++i) {
        if (along_rows[i] == 0) continue;
        for_square(i / width, reach, 1, height, [&](size_t row) { wide[row * width + i % width] = 1; });
    }
    return wide;
}

}  // namespace beambroker::beam
