#pragma once

#include "analysis/scattering/results.hpp"
#include "core/report.hpp"

/// The small-angle parts of a series' status. `fit` prints the same.
namespace beambroker::saxs {

Json to_json(const Guinier& guinier);
Json to_json(const Fit& fit);
Json to_json(const Analysis& analysis);
Json to_json(const Report& report);

}  // namespace beambroker::saxs
