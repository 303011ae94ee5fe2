#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

/// The unmerged MTZ format, through gemmi. This header is read as C++17 too, beside gemmi's.
namespace beambroker {

/// A row, with its members in the order of the file's columns.
struct MtzRow {
    float h;
    float k;
    float l;
    float symmetry;  ///< M/ISYM, which is set when the indices are moved to the asymmetric unit
    float batch;
    float intensity;
    float sigma;
    float background;
    float fraction;
    float x_px;
    float y_px;
    float angle_deg;
    float lp;
};

/// A sweep with a batch for each frame, numbered from 1. Directions are in the Cambridge frame, whose z is the
/// rotation axis and whose x is as near to the beam as that allows.
struct MtzSweep {
    using Direction = std::array<double, 3>;

    std::string name;
    std::string history;
    std::string space_group;
    std::array<double, 6> cell{};
    double wavelength_A = 0;
    Direction beam{};
    std::array<Direction, 3> orientation{};  ///< the columns of Busing and Levy's U, with the axis at 0
    double mosaic_deg = 0;
    double start_deg = 0;
    double increment_deg = 0;
    size_t frames = 0;
    double distance_mm = 0;
    std::array<double, 2> size_px{};
    std::vector<float> values;  ///< of all rows

    void add(const MtzRow& row);
};

using MtzWrite = std::function<void(size_t offset, std::string_view piece)>;

/// Gives `write` the file, piece by piece. The cell is made to have the group's symmetry exactly.
void write_mtz(MtzSweep sweep, const MtzWrite& write);

}  // namespace beambroker
