#pragma once

#include <cstddef>
#include <numbers>
#include <span>
#include <vector>

/// What a scan's angles cover, and which of them are opposite.
namespace beambroker::tomography {

constexpr double half_turn = std::numbers::pi;
constexpr double whole_turn = 2 * std::numbers::pi;

/// In [0, period).
double folded(double angle_rad, double period);

/// How much of a half or whole turn each projection stands for: the angles that are nearer to it than to any other.
/// Those at one angle share alike. The neighbours of a few lost ones stand in for them, but not for a missing wedge.
std::vector<double> angular_shares(std::span<const double> angles_rad, double period);

/// The sum of those shares.
double covered_rad(std::span<const double> angles_rad, double period);

/// A projection, and what comes nearest to the view from the other side.
struct Opposite {
    size_t index = 0;
    /// That view lies between these two, at `place` from 0 to 1.
    size_t before = 0;
    size_t after = 0;
    double place = 0;
    double short_rad = 0;  ///< by how much it is less than half a turn further
};

struct Opposites {
    std::vector<Opposite> list;  ///< some dozens at most; the nearest to opposite first
    bool exact = false;          ///< none is short of half a turn
    bool all_round = false;      ///< they come from many directions
};

/// A scan of much more than half a turn has exact ones. One of about half a turn has only the projections at its two
/// ends, and a shorter one has none.
Opposites find_opposites(std::span<const double> angles_rad);

}  // namespace beambroker::tomography
