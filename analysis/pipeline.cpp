#include "analysis/pipeline.hpp"

namespace beambroker {

FrameResult Pipeline::analyse(const PlanPtr& plan, const Frame& frame, const FrameContext& context) {
    try {
        return run(plan, frame, context);
    } catch (const CorruptChunk& error) {
        return {frame.id, Outcome::corrupt, error.what()};
    } catch (const std::exception& error) {
        return {frame.id, Outcome::failed, error.what()};
    }
}

FrameResult Pipeline::run(const PlanPtr& plan, const Frame& frame, const FrameContext& context) {
    if (use_gpu_ && !gpu_ && refused_for_ != frame.series) {
        gpu::with_fallback(
            fallbacks_, gpu::Fallback::stream,
            [&] { gpu_ = gpu::only_with_cuda([&] { return make_gpu_backend(fallbacks_); }); },
            [&] { refused_for_ = frame.series; });
    }
    const auto on_cpu = [&] { return cpu_->analyse(plan, frame, context); };
    const auto needs_cpu = [](const AnyStage& stage) { return !stage.gpu_engine; };
    if (!gpu_ || std::ranges::any_of(plan->stages, needs_cpu)) return on_cpu();
    return gpu::with_fallback(
        fallbacks_, gpu::Fallback::analysis, [&] { return gpu_->analyse(plan, frame, context); }, on_cpu);
}

}  // namespace beambroker
