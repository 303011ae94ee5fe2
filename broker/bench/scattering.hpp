#pragma once

#include "broker/bench/options.hpp"
#include "broker/bench/report.hpp"
#include "broker/workers.hpp"

namespace beambroker::bench {

/// On one thread: the ellipsoid with 35 x 35 radii at 1000 values of q and on a pattern of 128 x 128, and whole fits
/// of a noisy curve of 1000 points.
void measure_scattering(const Options& options, const Compute& compute, Report& report);

}  // namespace beambroker::bench
