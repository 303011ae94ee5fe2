#pragma once

#include "broker/bench/options.hpp"
#include "broker/bench/report.hpp"
#include "broker/workers.hpp"

namespace beambroker::bench {

/// Spot lists a second, each to its first refined lattice, with the cell given and without. Without `options.lists`
/// they are simulated.
void measure_indexing(const Options& options, const IndexSettings& settings, const Compute& compute, FftBackend fft,
                      Report& report);

}  // namespace beambroker::bench
