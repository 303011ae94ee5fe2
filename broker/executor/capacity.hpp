#pragma once

#include "broker/executor/worker_pool.hpp"
#include "gpu/fft/selector.hpp"

namespace beambroker {

/// Live, frames are skipped when the analysis falls behind, and caught up with later. Offline none is, and nothing is
/// published.
enum class Mode { live, offline };

/// What a process sets aside for its frames.
struct Capacity {
    size_t buffer_bytes = 0;
    size_t analysis_bytes = 0;
    bool probes_fft = false;

    static Capacity of(const Settings& settings, Mode mode);
};

/// Unless the GPU's are `wanted`, FFTs use the CPU.
fft::Selector choose_fft(const ComputeSettings& settings, const Compute& compute, bool wanted, Problems& problems,
                         bool may_probe = true);

}  // namespace beambroker
