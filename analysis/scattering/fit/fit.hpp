#pragma once

#include "analysis/scattering/fit/fit_settings.hpp"
#include "analysis/scattering/fit/model.hpp"

namespace beambroker::saxs {

/// Fits a model to the usable points of a curve or a pattern, from starts of its own: nothing is kept from one
/// fit to the next. Without errors, the uncertainties follow from the scatter about the fit.
Fit fit_model(Model& model, const Curve& curve, const FitSettings& settings,
              const std::atomic<bool>* given_up = nullptr);

}  // namespace beambroker::saxs
