#pragma once

#include "analysis/scattering/ellipsoid/least_squares.hpp"

namespace beambroker::saxs {

/// The best prolate and the best oblate fit, of which at least one is there.
using Minima = std::array<std::optional<Trial>, 2>;

/// Unless `has_errors`, those of the data are only assumed. Throws as `squares` does.
Minima find_minima(const LeastSquares& squares, const Ellipsoid& given, bool has_errors);

}  // namespace beambroker::saxs
