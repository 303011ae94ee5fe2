#pragma once

#include <array>
#include <deque>
#include <memory>

#include "analysis/backend.hpp"

namespace beambroker {

/// One worker's analysis: frames in, plain values out. It uses the GPU if it may and can, and otherwise the CPU,
/// with equal results.
class Pipeline {
public:
    Pipeline(bool use_gpu, gpu::Fallbacks& fallbacks) : use_gpu_{use_gpu}, fallbacks_{fallbacks} {}

    /// The frame has the plan's size. A frame that cannot be analysed gets a result that says why.
    FrameResult analyse(const PlanPtr& plan, const Frame& frame, const FrameContext& context = {}) {
        begin(plan, frame, context);
        return finish();
    }

    // The same in two steps. While the host makes one frame's results, the GPU can be at the next, on a second stream
    // and with a second set of engines.
    /// The frame must stay until it is finished.
    void begin(const PlanPtr& plan, const Frame& frame, const FrameContext& context);
    /// Whether that frame may begin before the one that has begun is finished.
    bool has_room_for(const Frame& next);
    /// Of the frame that began first.
    FrameResult finish();

private:
    struct Begun {
        PlanPtr plan;
        const Frame* frame;
        FrameContext context;
        Backend* on_gpu = nullptr;
        std::exception_ptr failure;
    };

    /// Null if the CPU is to do it.
    Backend* free_gpu_backend(const Begun& begun);

    bool use_gpu_;
    gpu::Fallbacks& fallbacks_;
    std::unique_ptr<Backend> cpu_ = make_cpu_backend();
    std::array<std::unique_ptr<Backend>, 2> gpu_;
    std::optional<SeriesKey> refused_for_;  ///< a worker that got no stream asks again with the next series
    std::deque<Begun> begun_;
    size_t pixels_asked_for_ = 0;  // the last size of frames for which it was asked whether two fit the device
    bool two_fit_ = false;
};

}  // namespace beambroker
