#pragma once

#include "broker/control/report_json.hpp"

/// The crystallographic parts of a series' report.
namespace beambroker {

Json to_json(const GridReport& report);
Json to_json(const StatisticsReport& report);
Json to_json(const SweepReport& report);
Json to_json(const VetoReport& report);

}  // namespace beambroker
