#pragma once

#include <atomic>
#include <functional>

#include "analysis/plan.hpp"
#include "core/frame.hpp"
#include "core/non_copyable.hpp"

namespace beambroker {

/// Where frames are analysed: by threads of this process, or of several ranks. Frames go in and plain values come out.
class Executor : public Interface {
public:
    /// What the pointers name must live until `done` has been called.
    struct Job {
        PlanPtr plan;
        FramePtr frame;
        FrameContext context;
        std::function<void(FrameResult)> done;
        const std::atomic<bool>* given_up;
        /// Called in place of `done` if another rank cannot analyse the frame now. It must not wait.
        std::function<void()> refused;
    };

    /// The caller bounds its jobs. `done` is called once, on a worker's thread. If `given_up` is set by the frame's
    /// turn, the outcome is `skipped`.
    virtual void submit(Job job) = 0;
    /// Gives `take` the `sums` of each copy of this input that another rank has.
    virtual void gather(const StageInputPtr& /*input*/, const std::function<void(ByteSpan)>& /*take*/) {}

    /// Whether the program is stopping, and every series is given up.
    virtual bool skipping() const = 0;
    /// Whether so many frames wait that optional work should give way.
    virtual bool behind() const = 0;
    virtual size_t workers() const = 0;
    /// The card for work on a whole series, if the GPU is in use.
    virtual std::optional<int> gpu() const = 0;
};

}  // namespace beambroker
