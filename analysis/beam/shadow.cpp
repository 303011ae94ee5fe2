#include "analysis/beam/shadow.hpp"

#include <algorithm>
#include <span>

#include "core/median.hpp"

namespace beambroker::beam {
namespace {

constexpr double shadow_level = 0.5;    // a shadow has less than this share of its ring's level
constexpr size_t sharp_ring_reach = 3;  // cells
constexpr double largest_stop = 0.3;    // its radius, in halves of the detector's longer side
constexpr double steep_edge = 0.2;
constexpr double counts_in_level = 200;  // that a ring's level rests on, where its neighbours can supply them
constexpr double window_sigmas = 3;      // from a lit window's counts down to the limit
constexpr double region_sigmas = 10;
constexpr double half_shadow = 0.5;  // of the way from the shadow's level up to the ring's
constexpr size_t largest_window_reach = 8;
constexpr uint32_t widest_gap_px = 40;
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
    constexpr double median_of_chi_squared = 0.455;
    return std::max(1.0, median(squares) / median_of_chi_squared);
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
    // A ring with few counts borrows from its neighbours: from the darker side, so that no peak is smeared out.
    const auto level_towards = [&](size_t ring, bool outwards) {
        const size_t reach = std::min(ring / 20, outwards ? count - 1 - ring : ring);
        double sum = 0;
        double exposure = 0;
        for (size_t step = 0; step <= reach && sum < counts_in_level; ++step) {
            sum += counts[outwards ? ring + step : ring - step];
            exposure += exposures[outwards ? ring + step : ring - step];
        }
        return exposure > 0 ? sum / exposure : HUGE_VAL;
    };
    for (size_t ring = count; ring-- > 0;) {
        const double level = std::min(level_towards(ring, true), level_towards(ring, false));
        levels[ring] = level < HUGE_VAL ? level : levels[std::min(ring + 1, count - 1)];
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

/// Rings that lie wholly behind the stop have no level of their own, and get the one just outside it.
void look_behind_stop(std::vector<double>& levels, double last_ring) {
    // The stop's edge differs from the foot of a broad ring in that the level stays up beyond it. Small-angle
    // scattering does fall again, but there the innermost edge is far steeper than a ring's.
    std::span<const double> rim;
    for (size_t ring = 1; ring < levels.size() && static_cast<double>(ring) <= last_ring; ++ring) {
        const auto edge = static_cast<double>(ring);
        const std::span<const double> around = stretch_of(levels, edge, 2 * edge + 2);
        const double inside = std::ranges::max(stretch_of(levels, 0.8 * edge, edge));
        const double outside = std::ranges::max(stretch_of(levels, edge, 1.3 * edge + 2));
        const double beyond = std::ranges::min(stretch_of(levels, 1.3 * edge + 2, 3 * edge + 2));
        const bool stays_up = inside < shadow_level * std::min(outside, beyond);
        const bool steep = inside < steep_edge * outside && outside == std::ranges::max(around);
        if (stays_up || (steep && rim.empty())) rim = around;
    }
    if (rim.empty()) return;
    const double* top = &*std::ranges::max_element(rim);
    std::fill_n(levels.begin(), top - levels.data(), double{*top});
}

/// Each cell is judged by the smallest square round it that should hold enough counts.
Flags dark_cells(const Grid& grid, const SquareSums& seen, const SquareSums& expected, double level) {
    const double enough = std::pow(window_sigmas / (1 - level), 2);
    Flags dark(grid.cells.size());
    for (size_t y = 0, i = 0; y < grid.height; ++y) {
        for (size_t x = 0; x < grid.width; ++x, ++i) {
            for (size_t reach = 0; grid.cells[i].exposure > 0 && reach <= largest_window_reach; ++reach) {
                const double due = expected.around(x, y, reach);
                if (due < enough) continue;
                dark[i] = seen.around(x, y, reach) < level * due ? 1 : 0;
                break;
            }
        }
    }
    return dark;
}

/// The dark regions that are too large and too dark to be noise, and the half-shadow that joins them.
Flags dark_regions(const Grid& grid, const std::vector<double>& seen, const std::vector<double>& expected) {
    const SquareSums seen_sums{grid, seen};
    const SquareSums expected_sums{grid, expected};
    Flags dim = dark_cells(grid, seen_sums, expected_sums, std::lerp(shadow_level, 1.0, half_shadow));
    Flags sure(seen.size());
    for (const auto& region : regions_of(dark_cells(grid, seen_sums, expected_sums, shadow_level), grid.width)) {
        double due = 0;
        double missing = 0;
        for (const uint32_t index : region) {
            due += expected[index];
            missing += expected[index] - seen[index];
        }
        if (region.size() < fewest_cells || !(due > 0) || missing < region_sigmas * std::sqrt(due)) continue;
        for (const uint32_t index : region) sure[index] = dim[index] = 1;
    }
    // An arm goes on beyond a gap between modules.
    const Flags near_dim = widened(dim, grid.width, widest_gap_px / 2 / grid.bin + 1);
    for (size_t i = 0; i < dim.size(); ++i) {
        if (grid.cells[i].exposure == 0) dim[i] = near_dim[i];
    }
    for (const auto& region : regions_of(std::move(dim), grid.width)) {
        if (std::ranges::none_of(region, [&](uint32_t index) { return sure[index] != 0; })) continue;
        for (const uint32_t index : region) sure[index] = grid.cells[index].exposure > 0 ? 1 : 0;
    }
    return sure;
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

std::vector<Place> places_of(const Grid& grid, const Rings& rings) {
    std::vector<Place> places(grid.cells.size());
    for (size_t i = 0; i < places.size(); ++i) {
        const Cell& cell = grid.cells[i];
        if (cell.exposure == 0) continue;
        const Rings::Point point = rings.at(cell);
        places[i] = {static_cast<size_t>(point.radius / grid.bin), point.gain * cell.exposure};
    }
    return places;
}

}  // namespace

Flags find_shadow(const Grid& grid, const Rings& rings) {
    const std::vector<Place> places = places_of(grid, rings);
    const double photons_per_count = 1 / dispersion_of(grid);
    std::vector<double> seen(places.size());
    std::vector<double> expected(places.size());
    for (size_t i = 0; i < places.size(); ++i) seen[i] = photons_per_count * grid.cells[i].counts;

    Flags shadow(places.size());
    // The second round's levels are not pulled down by the shadow.
    for (int round = 0; round < 2; ++round) {
        std::vector<double> levels = ring_levels(grid, places, shadow);
        look_behind_stop(levels, largest_stop * rings.half_size_px() / grid.bin);
        for (size_t i = 0; i < places.size(); ++i) {
            expected[i] = photons_per_count * levels[places[i].ring] * places[i].exposure;
        }
        shadow = widened(dark_regions(grid, seen, expected), grid.width, 1);
    }
    fill_holes(grid, shadow);
    return shadow;
}

void leave_out_shadow(Grid& grid, const Rings& rings, const Flags& shadow) {
    const std::vector<Place> places = places_of(grid, rings);
    std::vector<int> dark_over_lit(static_cast<size_t>(largest_stop * rings.half_size_px() / grid.bin));
    for (size_t i = 0; i < places.size(); ++i) {
        if (places[i].exposure == 0 || places[i].ring >= dark_over_lit.size()) continue;
        dark_over_lit[places[i].ring] += shadow[i] != 0 ? 1 : -1;
    }
    size_t stop_rings = dark_over_lit.size();
    while (stop_rings > 0 && dark_over_lit[stop_rings - 1] <= 0) --stop_rings;

    const Flags wide = widened(shadow, grid.width, 1);
    for (size_t i = 0; i < places.size(); ++i) {
        if (wide[i] != 0 || places[i].ring < 2 * stop_rings) grid.cells[i] = {};
    }
}

}  // namespace beambroker::beam
