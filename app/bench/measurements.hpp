#pragma once

#include "app/bench/bench.hpp"
#include "app/bench/workload.hpp"
#include "broker/executor/worker_pool.hpp"
#include "core/fft_backend.hpp"

namespace beambroker {
struct IndexSettings;
}

/// The measurements that need no daemon. Each adds its rows to the report.
namespace beambroker::bench {

/// The workers alone: from compressed frames in memory, pinned for a GPU, to checked results on the host.
void measure_engine(const Workload& workload, const Compute& compute, double seconds, Report& report);

/// The same for a workload that indexes.
void measure_chain(const Workload& workload, const Compute& compute, const fft::Selector& fft, double seconds,
                   Report& report);

/// Spot lists a second, each to its first refined lattice, with the cell given and without. Without `options.lists`
/// they are simulated.
void measure_indexing(const Options& options, const IndexSettings& settings, const Compute& compute, FftBackend fft,
                      Report& report);

/// For a measurement on one thread, which is in the first worker's place.
struct OneWorker {
    const Options& options;
    bool use_gpu;
    gpu::Fallbacks& fallbacks;
    Report& report;
};

/// The ellipsoid with 35 x 35 radii at 1000 values of q and on a pattern of 128 x 128, and whole fits of a noisy curve
/// of 1000 points.
void measure_scattering(const OneWorker& worker);

/// A slice of 2048 x 2048 from 1800 projections, from host memory to host memory.
void measure_slices(FftBackend fft, const OneWorker& worker);

/// The sCMOS noise correction of a 2048 x 2048 frame that is already in the processor's memory.
void measure_ncs(const OneWorker& worker);

/// Two-dimensional transforms in float, with the arrays already in place: 1024 x 1024 modes with a million random
/// nodes; and on a GPU also 2048 x 2048, with 3.7 million random nodes and with the polar ones of 1,800 projections.
void measure_nufft(FftBackend backend, const OneWorker& worker);

}  // namespace beambroker::bench
