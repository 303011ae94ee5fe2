#pragma once

#include <vector>

#include "core/results.hpp"

namespace beambroker {

/// /entry/sweep and /entry/MX/unitCell, or only why a rotation series has no lattice.
std::vector<SeriesResult> results_of(const SweepReport& sweep);

}  // namespace beambroker
