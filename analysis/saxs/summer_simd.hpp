#pragma once

#include <span>

#include "analysis/saxs/terms.hpp"

namespace beambroker::saxs {

// These add the terms to `sums`. The points have `spare_lanes` more entries than that, and `qy` is null for a curve.
void add_terms(std::span<const Term<float>> terms, const float* qx, const float* qy, std::span<double> sums);
void add_terms(std::span<const Term<double>> terms, const double* qx, const double* qy, std::span<double> sums);

}  // namespace beambroker::saxs
