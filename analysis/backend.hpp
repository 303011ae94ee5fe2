#pragma once

#include <memory>
#include <vector>

#include "analysis/plan.hpp"
#include "core/frame.hpp"
#include "core/non_copyable.hpp"
#include "gpu/fallback.hpp"

namespace beambroker {

/// Runs a plan on one kind of processor, for one worker.
class Backend : public Interface {
public:
    // One frame at a time, which must stay until it is finished. Both throw CorruptChunk, or gpu::Error.
    void begin(const PlanPtr& plan, const Frame& frame, const FrameContext& context);
    FrameResult finish();

protected:
    /// Runs or queues every engine, with a mark after each.
    void run_engines(FrameWork& work);

private:
    virtual bool on_gpu() const = 0;
    virtual std::unique_ptr<Engine> make_engine(const AnyStage& stage) = 0;
    /// The engines are about to be replaced. There is a mark before decoding, one after it, and one after each stage.
    virtual void start_over(size_t marks) = 0;
    // Together they decode into `work.image` between marks 0 and 1, and run the engines. The second waits for that.
    virtual void start(const EncodedImage& encoded, FrameWork& work) = 0;
    virtual void complete(const EncodedImage& /*encoded*/, FrameWork& /*work*/) {}
    /// Notes the time at which the work asked for so far is done.
    virtual void mark(size_t index) = 0;
    /// From mark `index` to the next. Valid after `complete`.
    virtual double seconds_after(size_t index) const = 0;

    void use(const PlanPtr& plan);
    void take_step(void (Backend::*step)(const EncodedImage&, FrameWork&));

    PlanPtr plan_;
    const Frame* frame_ = nullptr;
    FrameWork work_{};
    bool spoilt_ = false;  // the engines were left in the middle of a frame
    std::vector<std::unique_ptr<Engine>> engines_;
};

std::unique_ptr<Backend> make_cpu_backend();

/// Only with CUDA. Creates the worker's stream, or throws gpu::Error.
std::unique_ptr<Backend> make_gpu_backend(gpu::Fallbacks& fallbacks);

}  // namespace beambroker
