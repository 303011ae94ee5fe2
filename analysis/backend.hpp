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
    /// Throws CorruptChunk, or gpu::Error.
    FrameResult analyse(const PlanPtr& plan, const Frame& frame, const FrameContext& context);

protected:
    /// Runs or queues every engine, with a mark after each.
    void run_engines(FrameWork& work);

private:
    virtual bool on_gpu() const = 0;
    virtual std::unique_ptr<Engine> make_engine(const AnyStage& stage) = 0;
    /// The engines are about to be replaced. There is a mark before decoding, one after it, and one after each stage.
    virtual void start_over(size_t marks) = 0;
    /// Decodes into `work.image` between marks 0 and 1, runs the engines, and waits.
    virtual void process(const EncodedImage& encoded, FrameWork& work) = 0;
    /// Notes the time at which the work asked for so far is done.
    virtual void mark(size_t index) = 0;
    /// From mark `index` to the next. Valid after `process`.
    virtual double seconds_after(size_t index) const = 0;

    void use(const PlanPtr& plan);

    PlanPtr plan_;
    bool spoilt_ = false;  // the engines were left in the middle of a frame
    std::vector<std::unique_ptr<Engine>> engines_;
};

std::unique_ptr<Backend> make_cpu_backend();

/// Only with CUDA. Creates the worker's stream, or throws gpu::Error.
std::unique_ptr<Backend> make_gpu_backend(gpu::Fallbacks& fallbacks);

}  // namespace beambroker
