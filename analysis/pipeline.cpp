#include "analysis/pipeline.hpp"

namespace beambroker {

Backend* Pipeline::free_gpu_backend(const Begun& begun) {
    std::unique_ptr<Backend>& backend = gpu_.at(!begun_.empty() && begun_.front().on_gpu == gpu_[0].get() ? 1 : 0);
    if (use_gpu_ && !backend && refused_for_ != begun.frame->series) {
        gpu::with_fallback(
            fallbacks_, gpu::Fallback::stream,
            [&] { backend = gpu::only_with_cuda([&] { return make_gpu_backend(fallbacks_); }); },
            [&] { refused_for_ = begun.frame->series; });
    }
    const auto needs_cpu = [](const AnyStage& stage) { return !stage.gpu_engine; };
    return std::ranges::any_of(begun.plan->stages, needs_cpu) ? nullptr : backend.get();
}

void Pipeline::begin(const PlanPtr& plan, const Frame& frame, const FrameContext& context) {
    Begun begun{plan, &frame, context};
    try {
        if (Backend* const backend = free_gpu_backend(begun)) {
            const auto start = [&] {
                backend->begin(plan, frame, context);
                begun.on_gpu = backend;
            };
            gpu::with_fallback(fallbacks_, gpu::Fallback::analysis, start, [] {});
        }
    } catch (const std::exception&) {
        begun.failure = std::current_exception();
    }
    begun_.push_back(std::move(begun));
}

bool Pipeline::has_room_for(const Frame& next) const {
    const auto is_small = [](const Frame& frame) { return frame.images.front().pixel_count() <= 2'500'000; };
    return begun_.size() == 1 && begun_.front().on_gpu != nullptr && is_small(*begun_.front().frame) && is_small(next);
}

FrameResult Pipeline::finish() {
    const Begun begun = std::move(begun_.front());
    begun_.pop_front();
    const auto on_cpu = [&] {
        cpu_->begin(begun.plan, *begun.frame, begun.context);
        return cpu_->finish();
    };
    try {
        if (begun.failure) std::rethrow_exception(begun.failure);
        if (begun.on_gpu == nullptr) return on_cpu();
        return gpu::with_fallback(fallbacks_, gpu::Fallback::analysis, [&] { return begun.on_gpu->finish(); }, on_cpu);
    } catch (const CorruptChunk& error) {
        return {begun.frame->id, Outcome::corrupt, error.what()};
    } catch (const std::exception& error) {
        return {begun.frame->id, Outcome::failed, error.what()};
    }
}

}  // namespace beambroker
