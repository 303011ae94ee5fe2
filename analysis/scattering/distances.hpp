#pragma once

#include "analysis/scattering/results.hpp"

namespace beambroker::saxs {

/// P(r) by indirect transform. Its smoothness, and its end unless that is given, are those that make the curve most
/// probable. Nothing if there are too few points, or if they show no particle.
std::optional<Distances> find_distances(const Curve& curve, std::optional<double> d_max_A);

}  // namespace beambroker::saxs
