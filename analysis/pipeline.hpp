#pragma once

#include <memory>

#include "analysis/backend.hpp"

namespace beambroker {

/// One worker's analysis: frames in, plain values out. It uses the GPU if it may and can, and otherwise the CPU,
/// with equal results.
class Pipeline {
public:
    Pipeline(bool use_gpu, gpu::Fallbacks& fallbacks) : use_gpu_{use_gpu}, fallbacks_{fallbacks} {}

    /// The frame has the plan's size. A frame that cannot be analysed gets a result that says why.
    FrameResult analyse(const PlanPtr& plan, const Frame& frame, const FrameContext& context = {});

private:
    FrameResult run(const PlanPtr& plan, const Frame& frame, const FrameContext& context);

    bool use_gpu_;
    gpu::Fallbacks& fallbacks_;
    std::unique_ptr<Backend> cpu_ = make_cpu_backend();
    std::unique_ptr<Backend> gpu_;
    std::optional<SeriesKey> refused_for_;  ///< a worker that got no stream asks again with the next series
};

}  // namespace beambroker
