#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/geometry.hpp"

/// Grid scans. A grid is seen along the beam: x runs to the right, y down, and cell (0, 0) is at the top left. Every
/// pair of values is x, then y.
namespace beambroker {

using GridCell = std::array<uint32_t, 2>;
using GridPoint = std::array<double, 2>;

/// What the scan system declares.
struct Grid {
    /// So that a whole map is a small message, and a quick reply.
    static constexpr uint64_t most_cells = 100'000;

    GridCell size{1, 1};
    GridPoint step_um{1, 1};
    GridPoint origin_um{};  ///< of the centre of cell (0, 0)
    size_t fast_axis = 0;
    std::array<bool, 2> backwards{};  ///< it starts on the right; at the bottom
    bool snake = false;
    std::optional<double> angle_deg;
    Vec3 rotation_axis{1, 0, 0};  ///< along x or y of the grid, whose z is the beam
    std::string pair_with;        ///< the run id of an earlier grid from another side, or empty

    size_t cells() const { return size_t{size[0]} * size[1]; }
    size_t index_of(GridCell cell) const { return size_t{cell[1]} * size[0] + cell[0]; }
    /// `frame` is below `cells()`.
    GridCell cell_of(uint64_t frame) const;
    uint64_t frame_of(GridCell cell) const;
    /// `place` counts cells, and is whole at their centres.
    double position_um(size_t axis, double place) const { return origin_um[axis] + place * step_um[axis]; }
};

// The words for a grid's choices, in requests, replies and files.
inline constexpr std::array grid_axis_names{"x", "y"};
inline constexpr std::array grid_corner_names{"top_left", "top_right", "bottom_left", "bottom_right"};
inline constexpr std::array grid_rotation_names{"+x", "-x", "+y", "-y"};

const char* corner_name(const Grid& grid);
const char* rotation_name(const Grid& grid);

/// What a map has in place of a score. The numbers are stored in files.
enum class NoScore : int32_t {
    pending = -1,
    missing = -2,
    skipped = -3,
    corrupt = -4,
    failed = -5,
    overflow = -6,
    no_spot_list = -7,  ///< the spot finder was off, or had no pixel to look at
};

const char* name_of(NoScore reason);

/// Cells that touch, and score well.
struct GridCrystal {
    GridPoint center{};  ///< of mass, in cells
    GridPoint center_um{};
    GridCell peak_cell{};
    int64_t peak_score = 0;
    int64_t total = 0;
    uint64_t cells = 0;
    GridCell least{};  ///< its bounding box, with both corners included
    GridCell greatest{};
    bool beside_unanalysed = false;  ///< so it may reach further
};

/// A crystal as two grids see it, in the first one's frame.
struct PairedCrystal {
    Vec3 center_um;
    int64_t total = 0;
    std::array<size_t, 2> ranks{};  ///< among the crystals of the first grid, and of the second
    bool ambiguous = false;         ///< another crystal lies as far along the rotation axis, in either grid
};

struct GridPairing {
    std::vector<PairedCrystal> crystals;
    std::string absent;             ///< why there are none
    uint64_t first_unanalysed = 0;  ///< cells of the first grid
};

struct GridAnswer {
    static constexpr size_t most_listed = 50;

    std::vector<GridCrystal> crystals;  ///< the best first
    uint64_t crystals_found = 0;
    int64_t threshold = 0;  ///< the least score of a crystal's cells
    uint64_t unanalysed = 0;
    std::optional<GridPairing> pairing;

    /// "crystal" or "no_crystal"; or "inconclusive", if one could be hidden in cells that were not analysed.
    const char* result() const;
};

struct GridReport {
    Grid grid;
    uint64_t analysed = 0;
    std::map<NoScore, uint64_t> unanalysed;
    std::optional<GridAnswer> answer;  ///< once no cell is pending
};

struct GridMap {
    GridReport report;
    std::vector<int32_t> scores;  ///< [y, x]; a negative one is a NoScore
};

}  // namespace beambroker
