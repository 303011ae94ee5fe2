#pragma once

#include "broker/bench/workload.hpp"
#include "broker/workers.hpp"

namespace beambroker::bench {

/// The workers alone: from compressed frames in memory, pinned for a GPU, to checked results on the host.
void measure_engine(const Workload& workload, const Compute& compute, double seconds, Report& report);

/// The same for a workload that indexes.
void measure_chain(const Workload& workload, const Compute& compute, const fft::Selector& fft, double seconds,
                   Report& report);

}  // namespace beambroker::bench
