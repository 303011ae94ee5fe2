#pragma once

#include "broker/bench/options.hpp"
#include "broker/bench/report.hpp"
#include "broker/workers.hpp"
#include "core/fft_backend.hpp"

namespace beambroker::bench {

/// On one thread: a slice of 2048 x 2048 from 1800 projections, from host memory to host memory.
void measure_slices(const Options& options, const Compute& compute, FftBackend fft, Report& report);

}  // namespace beambroker::bench
