#include "analysis/crystallography/grid/grid.hpp"

namespace beambroker {
namespace {

/// From the order of the scan to that of the map, or back.
GridCell mirrored(const Grid& grid, GridCell cell) {
    for (size_t axis = 0; axis < 2; ++axis) {
        if (grid.backwards[axis]) cell[axis] = grid.size[axis] - 1 - cell[axis];
    }
    return cell;
}

uint32_t along_line(const Grid& grid, uint32_t line, uint32_t place) {
    return grid.snake && line % 2 == 1 ? grid.size[grid.fast_axis] - 1 - place : place;
}

}  // namespace

GridCell Grid::cell_of(uint64_t frame) const {
    const auto line = static_cast<uint32_t>(frame / size[fast_axis]);
    GridCell cell{line, line};
    cell[fast_axis] = along_line(*this, line, static_cast<uint32_t>(frame % size[fast_axis]));
    return mirrored(*this, cell);
}

uint64_t Grid::frame_of(GridCell cell) const {
    const GridCell scanned = mirrored(*this, cell);
    const uint32_t line = scanned[1 - fast_axis];
    return uint64_t{line} * size[fast_axis] + along_line(*this, line, scanned[fast_axis]);
}

const char* corner_name(const Grid& grid) {
    return grid_corner_names.at((grid.backwards[0] ? 1U : 0U) + (grid.backwards[1] ? 2U : 0U));
}

const char* rotation_name(const Grid& grid) {
    const Vec3 axis = grid.rotation_axis;
    return grid_rotation_names.at((axis.x + axis.y < 0 ? 1U : 0U) + (axis.y != 0 ? 2U : 0U));
}

const char* name_of(NoScore reason) {
    constexpr std::array names{"pending", "missing", "skipped", "corrupt", "failed", "overflow", "no_spot_list"};
    return names.at(static_cast<size_t>(-1 - static_cast<int64_t>(reason)));
}

const char* GridAnswer::result() const {
    if (!crystals.empty()) return "crystal";
    return unanalysed == 0 ? "no_crystal" : "inconclusive";
}

}  // namespace beambroker
