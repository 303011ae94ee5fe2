#pragma once

#include "analysis/scattering/results.hpp"

namespace beambroker::saxs {

/// The line through ln I against q², up to q·Rg = 1.3. Nothing if no range gives a radius that is known to a quarter.
/// The points of a pattern are first averaged in rings.
std::optional<Guinier> find_guinier(const Curve& curve);

/// The points that a fit can use, with errors. If the curve has none, each gets 1% of its intensity, and at least
/// that of a thousandth of the greatest.
Curve usable_points(const Curve& curve);

}  // namespace beambroker::saxs
