#pragma once

#include "analysis/scattering/fit/model.hpp"
#include "broker/executor/worker_pool.hpp"

namespace beambroker::saxs {

/// For a command that runs no daemon, on the processor that the settings choose.
struct LoneModel {
    explicit LoneModel(const ComputeSettings& settings) : compute{Compute::choose(settings)} {
        if (const std::optional<int> gpu = compute.places.front().gpu) gpu::select_device(*gpu);
    }

    Compute compute;
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    Model model{compute.use_gpu, fallbacks};
};

}  // namespace beambroker::saxs
