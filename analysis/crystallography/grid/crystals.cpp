#include "analysis/crystallography/grid/crystals.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"

namespace beambroker {
namespace {

void add_cell(GridCrystal& crystal, GridCell cell, int32_t score) {
    crystal.total += score;
    ++crystal.cells;
    if (score > crystal.peak_score) {
        crystal.peak_score = score;
        crystal.peak_cell = cell;
    }
    for (size_t axis = 0; axis < 2; ++axis) {
        crystal.center[axis] += static_cast<double>(score) * cell[axis];
        crystal.least[axis] = std::min(crystal.least[axis], cell[axis]);
        crystal.greatest[axis] = std::max(crystal.greatest[axis], cell[axis]);
    }
}

/// Calls `visit` for the cell itself, and for those that touch it by a side or a corner.
template <class Visit>
void for_each_around(const Grid& grid, GridCell cell, const Visit& visit) {
    for (uint32_t y = std::max(cell[1], 1U) - 1; y < std::min(cell[1] + 2, grid.size[1]); ++y) {
        for (uint32_t x = std::max(cell[0], 1U) - 1; x < std::min(cell[0] + 2, grid.size[0]); ++x)
            visit(GridCell{x, y});
    }
}

/// A cell that scores more than all round it, and the lowest score on the best way from it to a higher one.
struct GridPeak {
    GridCell cell;
    int32_t score;
    int32_t saddle;
};

/// Lowers a level through the scores down to `least`, and notes where islands appear and where they meet.
std::vector<GridPeak> peaks_of(const Grid& grid, std::span<const int32_t> scores, int64_t least) {
    constexpr size_t under_water = SIZE_MAX;
    std::vector<GridCell> cells;
    for (uint32_t y = 0; y < grid.size[1]; ++y) {
        for (uint32_t x = 0; x < grid.size[0]; ++x) {
            if (scores[grid.index_of({x, y})] >= least) cells.push_back({x, y});
        }
    }
    std::ranges::stable_sort(cells, std::greater{}, [&](GridCell cell) { return scores[grid.index_of(cell)]; });
    std::vector<GridPeak> peaks;
    std::vector<size_t> joined_to;  // for each peak, a higher one on its island, or itself
    std::vector<size_t> peak_of(scores.size(), under_water);
    for (const GridCell& cell : cells) {
        const int32_t score = scores[grid.index_of(cell)];
        size_t highest = under_water;
        for_each_around(grid, cell, [&](GridCell neighbour) {
            size_t peak = peak_of[grid.index_of(neighbour)];
            if (peak == under_water) return;
            while (joined_to[peak] != peak) peak = joined_to[peak] = joined_to[joined_to[peak]];
            if (highest != under_water && peak != highest) {
                joined_to[std::max(peak, highest)] = std::min(peak, highest);
                peaks[std::max(peak, highest)].saddle = score;
            }
            highest = std::min(peak, highest);
        });
        if (highest == under_water) {
            joined_to.push_back(highest = peaks.size());
            peaks.push_back({cell, score, 0});
        }
        peak_of[grid.index_of(cell)] = highest;
    }
    return peaks;
}

/// Takes the cells that are connected to `seed`, and reach `level`, out of `left`.
GridCrystal grow(const Grid& grid, std::span<const int32_t> scores, GridCell seed, int64_t level,
                 std::vector<bool>& left) {
    GridCrystal crystal{.least = seed, .greatest = seed};
    left[grid.index_of(seed)] = false;
    for (std::vector<GridCell> edge{seed}; !edge.empty();) {
        const GridCell cell = edge.back();
        edge.pop_back();
        add_cell(crystal, cell, scores[grid.index_of(cell)]);
        for_each_around(grid, cell, [&](GridCell neighbour) {
            const size_t index = grid.index_of(neighbour);
            if (scores[index] < 0) crystal.beside_unanalysed = true;
            if (!left[index] || scores[index] < level) return;
            left[index] = false;
            edge.push_back(neighbour);
        });
    }
    for (size_t axis = 0; axis < 2; ++axis) {
        crystal.center[axis] /= static_cast<double>(crystal.total);
        crystal.center_um[axis] = grid.position_um(axis, crystal.center[axis]);
    }
    return crystal;
}

size_t along_rotation(const Grid& grid) {
    return grid.rotation_axis.x != 0 ? 0 : 1;
}

/// Of their extents along the rotation axis: what they share, over what they span together.
double overlap(const Grid& first, const GridCrystal& a, const Grid& second, const GridCrystal& b) {
    const size_t axis = along_rotation(first);
    const std::array starts{first.position_um(axis, a.least[axis] - 0.5),
                            second.position_um(axis, b.least[axis] - 0.5)};
    const std::array ends{first.position_um(axis, a.greatest[axis] + 0.5),
                          second.position_um(axis, b.greatest[axis] + 0.5)};
    return (std::ranges::min(ends) - std::ranges::max(starts)) / (std::ranges::max(ends) - std::ranges::min(starts));
}

Vec3 locate(const Grid& first, const GridCrystal& a, const Grid& second, const GridCrystal& b) {
    const size_t along = along_rotation(first);
    const size_t across = 1 - along;
    const Vec3 sideways = across == 0 ? Vec3{1, 0, 0} : Vec3{0, 1, 0};
    // The direction in the sample that the second grid measures, as it lay during the first.
    const Vec3 measured = rotate(sideways, first.rotation_axis, radians(*first.angle_deg - *second.angle_deg));
    GridPoint seen = a.center_um;
    seen[along] = (a.center_um[along] + b.center_um[along]) / 2;
    return {seen[0], seen[1], (b.center_um[across] - a.center_um[across] * dot(measured, sideways)) / measured.z};
}

std::string why_no_pair(const GridAnswer& in_first, const GridAnswer& in_second) {
    if (in_first.crystals.empty()) return "none was found in the first grid";
    if (in_second.crystals.empty()) return "none was found in this grid";
    return "no crystals of the two grids lie at the same place along the rotation axis";
}

}  // namespace

GridAnswer find_crystals(const Grid& grid, std::span<const int32_t> scores, const GridSettings& settings) {
    GridAnswer answer;
    answer.unanalysed = static_cast<uint64_t>(std::ranges::count_if(scores, [](int32_t score) { return score < 0; }));
    const int64_t least = std::max(settings.min_spots, int64_t{1});
    const auto level_for = [&](int32_t peak) {
        constexpr double rounding = 1e-9;  // 0.07 x 100 is above 7
        return std::max(static_cast<int64_t>(std::ceil(settings.peak_share * peak - rounding)), least);
    };
    const int32_t best = std::ranges::max(scores);
    answer.threshold = level_for(best);

    std::vector<bool> left(scores.size(), true);
    std::vector<GridCrystal> found;
    for (const auto& [cell, score, saddle] : peaks_of(grid, scores, least)) {
        if (!left[grid.index_of(cell)]) continue;
        if (score >= answer.threshold) {
            found.push_back(grow(grid, scores, cell, answer.threshold, left));
            continue;
        }
        // A weaker crystal must stand out from the flank of its neighbour, and from the scatter of counted spots.
        const bool stands_out = score - saddle >= std::max(0.25 * score, 3 * std::sqrt(score));
        if (stands_out && score >= settings.weakest_share * best)
            found.push_back(grow(grid, scores, cell, std::max<int64_t>(level_for(score), saddle + 1), left));
    }
    answer.crystals_found = found.size();
    answer.crystals.resize(std::min(found.size(), GridAnswer::most_listed));
    std::ranges::partial_sort_copy(found, answer.crystals, [](const GridCrystal& a, const GridCrystal& b) {
        return std::tie(b.total, b.peak_score, a.peak_cell) < std::tie(a.total, a.peak_score, b.peak_cell);
    });
    return answer;
}

void require_pair(const Grid& first, const Grid& second) {
    if (!first.angle_deg) fail("the first grid was declared without angle_deg");
    if (!second.angle_deg) fail("this grid needs an angle_deg too");
    if (first.rotation_axis != second.rotation_axis) {
        fail("the first grid's rotation_axis is {}, but this one's is {}", rotation_name(first), rotation_name(second));
    }
    constexpr double tolerance_deg = 30;
    if (std::abs(std::remainder(*second.angle_deg - *first.angle_deg - 90, 180)) > tolerance_deg) {
        fail("the grids are at {} and {} degrees, which is more than {} from a right angle", *first.angle_deg,
             *second.angle_deg, tolerance_deg);
    }
}

GridPairing pair_crystals(const Grid& first, const GridAnswer& in_first, const Grid& second,
                          const GridAnswer& in_second) {
    struct Candidate {
        size_t a;
        size_t b;
        double merit;
    };
    std::vector<Candidate> candidates;
    for (size_t a = 0; a < in_first.crystals.size(); ++a) {
        for (size_t b = 0; b < in_second.crystals.size(); ++b) {
            const double shared = overlap(first, in_first.crystals[a], second, in_second.crystals[b]);
            const auto total = static_cast<double>(in_first.crystals[a].total + in_second.crystals[b].total);
            if (shared > 1e-9) candidates.push_back({a, b, shared * total});
        }
    }
    std::ranges::stable_sort(candidates, std::greater{}, &Candidate::merit);

    GridPairing pairing{.first_unanalysed = in_first.unanalysed};
    std::array<std::array<bool, GridAnswer::most_listed>, 2> used{};
    // One crystal can hide another in one view. So those that are left over then get a partner that has one already.
    for (const int most_used : {0, 1}) {
        for (const Candidate& pair : candidates) {
            if ((used[0][pair.a] ? 1 : 0) + (used[1][pair.b] ? 1 : 0) > most_used) continue;
            used[0][pair.a] = used[1][pair.b] = true;
            const GridCrystal& a = in_first.crystals[pair.a];
            const GridCrystal& b = in_second.crystals[pair.b];
            const auto is_rival = [&](const Candidate& other) { return (other.a == pair.a) != (other.b == pair.b); };
            pairing.crystals.push_back({locate(first, a, second, b),
                                        a.total + b.total,
                                        {pair.a, pair.b},
                                        std::ranges::any_of(candidates, is_rival)});
        }
    }
    std::ranges::stable_sort(pairing.crystals, std::greater{}, &PairedCrystal::total);
    if (pairing.crystals.empty()) pairing.absent = why_no_pair(in_first, in_second);
    return pairing;
}

}  // namespace beambroker
