#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// The MTZ format, through gemmi. This header is read as C++17 too, beside gemmi's.
namespace beambroker {

struct MtzColumn {
    const char* label;
    char type;
};

/// A frame. They are numbered from 1.
struct MtzBatch {
    double start_deg;
    double end_deg;
};

/// How a sweep was recorded. Directions are in the Cambridge frame, whose z is the rotation axis and whose x is as near
/// to the beam as that allows.
struct MtzSweep {
    using Direction = std::array<double, 3>;

    Direction beam{};
    std::array<Direction, 3> orientation{};  ///< the columns of Busing and Levy's U, with the axis at 0
    double mosaic_deg = 0;
    double distance_mm = 0;
    std::array<double, 2> size_px{};
};

struct MtzTable {
    std::string name;
    std::string history;
    std::string space_group;
    std::array<double, 6> cell{};
    double wavelength_A = 0;
    std::vector<MtzColumn> columns;  ///< after H, K and L
    std::vector<float> values;       ///< of all rows
    /// With any, the table is unmerged. Its indices are then moved to the asymmetric unit, and its M/ISYM is set.
    std::vector<MtzBatch> batches;
    std::optional<MtzSweep> sweep;
};

using MtzWrite = std::function<void(size_t offset, std::string_view piece)>;

/// Gives `write` the file, piece by piece. The cell is made to have the group's symmetry exactly.
void write_mtz(MtzTable table, const MtzWrite& write);

}  // namespace beambroker
