#include "analysis/beam/shadow.hpp"

#include <algorithm>
#include <span>

namespace beambroker::beam {
namespace {

constexpr size_t sharp_ring_reach = 3;   // cells
constexpr double largest_stop = 0.3;     // its radius, in halves of the detector's longer side
constexpr double counts_in_level = 200;  // that a ring's level rests on, where its neighbours can supply them
constexpr double window_sigmas = 3;      // from a lit window's counts down to the limit
constexpr double region_sigmas = 10;
constexpr size_t largest_window_reach = 8;
constexpr size_t fewest_cells = 25;

/// Where a cell lies among the rings, each of which is one cell wide.
struct Place {
    size_t ring = 0;
    double exposure = 0;  ///< times the gain
};

/// Sums over any square of cells in constant time.
class SquareSums {
public:
    SquareSums(const Grid& grid, const std::vector<double>& values)
        : width_{grid.width}, height_{grid.height}, corners_((width_ + 1) * (height_ + 1)) {
        for (size_t y = 0; y < height_; ++y) {
            double in_row = 0;
            for (size_t x = 0; x < width_; ++x) {
                in_row += values[y * width_ + x];
                corners_[(y + 1) * (width_ + 1) + x + 1] = corners_[y * (width_ + 1) + x + 1] + in_row;
            }
        }
    }

    double around(size_t x, size_t y, size_t reach) const {
        const size_t left = x > reach ? x - reach : 0;
        const size_t right = std::min(x + reach + 1, width_);
        const double* top = &corners_[(y > reach ? y - reach : 0) * (width_ + 1)];
        const double* bottom = &corners_[std::min(y + reach + 1, height_) * (width_ + 1)];
        return bottom[right] - bottom[left] - top[right] + top[left];
    }

private:
    size_t width_;
    size_t height_;
    std::vector<double> corners_;
};

/// Variance over mean, from neighbouring cells: 1 for counted photons, and more where a photon gives many counts.
double dispersion_of(const Grid& grid) {
    std::vector<double> squares;
    for (size_t i = 1; i < grid.cells.size(); i += 7) {
        const Cell& left = grid.cells[i - 1];
        const Cell& right = grid.cells[i];
        if (left.exposure == 0 || left.exposure != right.exposure) continue;
        const double difference = left.counts - right.counts;
        squares.push_back(difference * difference / std::max(1.0F, std::abs(left.counts + right.counts)));
    }
    if (squares.empty()) return 1;
    const auto middle = squares.begin() + std::ssize(squares) / 2;
    std::ranges::nth_element(squares, middle);
    constexpr double median_of_chi_squared = 0.455;
    return std::max(1.0, *middle / median_of_chi_squared);
}

std::span<const double> stretch_of(const std::vector<double>& levels, double from, double to) {
    const auto index = [&](double ring) {
        return std::min(static_cast<size_t>(std::max(ring, 0.0)), levels.size() - 1);
    };
    return std::span{levels}.subspan(index(from), index(to) - index(from) + 1);
}

/// The mean of each ring outside the shadow. Sharp rings are cut off, because the breaks in one are no shadow.
std::vector<double> ring_levels(const Grid& grid, const std::vector<Place>& places, const Flags& shadow) {
    const size_t count = std::ranges::max(places, {}, &Place::ring).ring + 1;
    std::vector<double> counts(count);
    std::vector<double> exposures(count);
    for (size_t i = 0; i < places.size(); ++i) {
        if (shadow[i] != 0) continue;
        counts[places[i].ring] += grid.cells[i].counts;
        exposures[places[i].ring] += places[i].exposure;
    }
    std::vector<double> levels(count);
    for (size_t ring = count; ring-- > 0;) {
        double sum = 0;
        double exposure = 0;
        for (size_t next = ring; next < count && next <= ring + ring / 20 && sum < counts_in_level; ++next) {
            sum += counts[next];
            exposure += exposures[next];
        }
        levels[ring] = exposure > 0 ? sum / exposure : levels[std::min(ring + 1, count - 1)];
    }
    const auto filter = [&](const auto& pick) {
        std::vector<double> picked(count);
        for (size_t ring = 0; ring < count; ++ring) {
            const auto here = static_cast<double>(ring);
            picked[ring] = pick(stretch_of(levels, here - sharp_ring_reach, here + sharp_ring_reach));
        }
        levels = std::move(picked);
    };
    filter(std::ranges::min);
    filter(std::ranges::max);
    return levels;
}

/// Rings that lie wholly behind the stop have no level of their own, and get the one just outside it. The stop's edge
/// differs from the foot of a broad ring in that it is near the beam, steep, and not followed by a fall.
void look_behind_stop(std::vector<double>& levels, double level, double last_ring) {
    for (auto ring = static_cast<size_t>(std::min(last_ring, static_cast<double>(levels.size() - 1))); ring > 0;
         --ring) {
        const auto edge = static_cast<double>(ring);
        const double inside = std::ranges::max(stretch_of(levels, 0.8 * edge, edge));
        const double outside = std::ranges::max(stretch_of(levels, edge, 1.3 * edge + 2));
        const double beyond = std::ranges::min(stretch_of(levels, 1.3 * edge + 2, 3 * edge + 2));
        if (inside >= level * outside || inside >= level * beyond) continue;
        for (size_t inner = 0; inner < levels.size() && levels[inner] != outside; ++inner) {
            levels[inner] = std::max(levels[inner], outside);
        }
        return;
    }
}

/// Each cell is judged by the smallest square round it that should hold enough counts.
Flags dark_cells(const Grid& grid, const std::vector<double>& seen, const std::vector<double>& expected, double level) {
    const SquareSums seen_sums{grid, seen};
    const SquareSums expected_sums{grid, expected};
    const double enough = std::pow(window_sigmas / (1 - level), 2);
    Flags dark(seen.size());
    for (size_t y = 0, i = 0; y < grid.height; ++y) {
        for (size_t x = 0; x < grid.width; ++x, ++i) {
            for (size_t reach = 0; grid.cells[i].exposure > 0 && reach <= largest_window_reach; ++reach) {
                const double due = expected_sums.around(x, y, reach);
                if (due < enough) continue;
                dark[i] = seen_sums.around(x, y, reach) < level * due ? 1 : 0;
                break;
            }
        }
    }
    return dark;
}

/// Some of the beam may come through the middle of the stop.
void fill_holes(const Grid& grid, Flags& shadow) {
    const auto area = static_cast<size_t>(std::ranges::count(shadow, 1));
    if (area == 0) return;
    Flags lit(shadow.size());
    for (size_t i = 0; i < lit.size(); ++i) lit[i] = shadow[i] == 0 ? 1 : 0;
    for (const std::vector<uint32_t>& region : regions_of(std::move(lit), grid.width)) {
        if (4 * region.size() > area) continue;
        for (const uint32_t index : region) shadow[index] = 1;
    }
}

}  // namespace

Flags find_shadow(const Grid& grid, const Rings& rings, double level) {
    const double dispersion = dispersion_of(grid);
    std::vector<Place> places(grid.cells.size());
    std::vector<double> seen(places.size());  // in photons
    for (size_t i = 0; i < places.size(); ++i) {
        const Cell& cell = grid.cells[i];
        if (cell.exposure == 0) continue;
        const Rings::Point point = rings.at(cell);
        places[i] = {static_cast<size_t>(std::min(8 * rings.half_size_px(), point.radius) / grid.bin),
                     point.gain * cell.exposure};
        seen[i] = cell.counts / dispersion;
    }

    Flags shadow(places.size());
    // The second round's levels are not pulled down by the shadow.
    for (int round = 0; round < 2; ++round) {
        std::vector<double> levels = ring_levels(grid, places, shadow);
        look_behind_stop(levels, level, largest_stop * rings.half_size_px() / grid.bin);
        std::vector<double> expected(places.size());
        for (size_t i = 0; i < places.size(); ++i)
            expected[i] = levels[places[i].ring] * places[i].exposure / dispersion;

        Flags found(places.size());
        for (const std::vector<uint32_t>& region : regions_of(dark_cells(grid, seen, expected, level), grid.width)) {
            double due = 0;
            double missing = 0;
            for (const uint32_t index : region) {
                due += expected[index];
                missing += expected[index] - seen[index];
            }
            if (region.size() < fewest_cells || !(due > 0) || missing < region_sigmas * std::sqrt(due)) continue;
            for (const uint32_t index : region) found[index] = 1;
        }
        shadow = widened(found, grid.width, 1);
    }
    fill_holes(grid, shadow);
    return shadow;
}

}  // namespace beambroker::beam
