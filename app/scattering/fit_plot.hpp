#pragma once

#include <span>
#include <string>

#include "analysis/scattering/fit/particles.hpp"
#include "core/curve.hpp"

namespace beambroker::saxs {

/// An SVG of data, fit and residuals. `data` has errors, and `fitted` a value for each point, or none.
std::string plot_of(const Curve& data, std::span<const double> fitted, const Fit& fit, const std::string& name);

}  // namespace beambroker::saxs
