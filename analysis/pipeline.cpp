#include "analysis/pipeline.hpp"

#include "gpu/limits.hpp"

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

bool Pipeline::has_room_for(const Frame& next) {
    if (begun_.size() != 1 || begun_.front().on_gpu == nullptr) return false;
    const size_t pixels = next.images.front().pixel_count();
    if (std::exchange(pixels_asked_for_, pixels) != pixels) {
        // About what sixteen sets of engines take. The gain is not worth the risk that a worker's first finds none.
        const size_t ample_bytes = 1'000'000'000 + 256 * pixels;
        two_fit_ = gpu::only_with_cuda([] { return gpu::device_memory(); }).free_bytes > ample_bytes;
    }
    return two_fit_;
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
