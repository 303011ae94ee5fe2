#pragma once

#include "analysis/scattering/ellipsoid/fit_settings.hpp"
#include "analysis/scattering/ellipsoid/model.hpp"

namespace beambroker::saxs {

/// Fits the ellipsoid to the usable points of a curve or a pattern, from starts of its own: nothing is kept from one
/// fit to the next. Without errors, the uncertainties follow from the scatter about the fit.
Fit fit_ellipsoid(Model& model, const Curve& curve, const FitSettings& settings,
                  const std::atomic<bool>* given_up = nullptr);

}  // namespace beambroker::saxs
