#pragma once

#include "broker/bench/options.hpp"
#include "broker/bench/report.hpp"
#include "config/load.hpp"

namespace beambroker::bench {

/// Measures the parts asked for. One that fails is noted in the report, and the rest go on.
Report run(const SettingsSources& sources, const Options& options);

}  // namespace beambroker::bench
