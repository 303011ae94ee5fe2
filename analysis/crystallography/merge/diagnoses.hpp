#pragma once

#include "analysis/crystallography/merge/wilson.hpp"

/// Signs of trouble in merged data. Each is nothing if the data cannot tell.
namespace beambroker::merging {

/// Padilla and Yeates' mean |L|, which compares reflections with their neighbours. It is 0.5 for a single crystal and
/// 0.375 for a perfect twin.
std::optional<double> l_statistic(const Reflections& reflections, const WilsonCurve& wilson);
constexpr double l_of_twins = 0.44;

/// Whether the intensities in the rings of hexagonal ice stand out from those beside them.
std::optional<bool> shows_ice(const Reflections& reflections);

/// The most that B rises in a sweep of 20° or more, along a straight line, in Å².
std::optional<double> greatest_b_increase(std::span<const TableCrystal> crystals);

}  // namespace beambroker::merging
