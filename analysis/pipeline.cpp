#include "analysis/pipeline.hpp"

namespace beambroker {

FrameResult Pipeline::analyse(const PlanPtr& plan, const Frame& frame, beam::Accumulator* accumulator) {
    try {
        return run(plan, frame, accumulator);
    } catch (const CorruptChunk& error) {
        return {frame.id, Outcome::corrupt, error.what()};
    } catch (const std::exception& error) {
        return {frame.id, Outcome::failed, error.what()};
    }
}

FrameResult Pipeline::run(const PlanPtr& plan, const Frame& frame, beam::Accumulator* accumulator) {
    if (use_gpu_ && !gpu_ && refused_for_ != frame.series) {
        gpu::with_fallback(
            fallbacks_, gpu::Fallback::stream, [&] { gpu_ = make_gpu_backend(fallbacks_); },
            [&] { refused_for_ = frame.series; });
    }
    const auto on_cpu = [&] { return cpu_->analyse(plan, frame, accumulator); };
    if (!gpu_) return on_cpu();
    return gpu::with_fallback(
        fallbacks_, gpu::Fallback::analysis, [&] { return gpu_->analyse(plan, frame, accumulator); }, on_cpu);
}

}  // namespace beambroker
