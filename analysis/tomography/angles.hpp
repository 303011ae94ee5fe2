#pragma once

#include <numbers>
#include <span>
#include <vector>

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

}  // namespace beambroker::tomography
