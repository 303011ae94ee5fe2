#pragma once

#include "broker/control/report_json.hpp"

/// The small-angle parts of a series' report. `fit` prints the same.
namespace beambroker {

Json to_json(const saxs::Guinier& guinier);
Json to_json(const saxs::Fit& fit);
Json to_json(const saxs::Analysis& analysis);
Json to_json(const saxs::Report& report);

}  // namespace beambroker
