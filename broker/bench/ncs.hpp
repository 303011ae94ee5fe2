#pragma once

#include "broker/bench/options.hpp"
#include "broker/bench/report.hpp"
#include "broker/workers.hpp"

namespace beambroker::bench {

/// On one thread: the sCMOS noise correction of a 2048 x 2048 frame that is already in the processor's memory.
void measure_ncs(const Options& options, const Compute& compute, Report& report);

}  // namespace beambroker::bench
