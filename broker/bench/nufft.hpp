#pragma once

#include "broker/bench/options.hpp"
#include "broker/bench/report.hpp"
#include "broker/workers.hpp"
#include "core/fft_backend.hpp"

namespace beambroker::bench {

/// Two-dimensional transforms in float, with the arrays already in place: 1024 x 1024 modes with a million random
/// nodes; and on a GPU also 2048 x 2048, with 3.7 million random nodes and with the polar ones of 1,800 projections.
void measure_nufft(const Options& options, const Compute& compute, FftBackend backend, Report& report);

}  // namespace beambroker::bench
