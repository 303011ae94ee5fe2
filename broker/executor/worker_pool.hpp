#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "analysis/executor.hpp"
#include "broker/executor/placement.hpp"
#include "broker/executor/queued_plans.hpp"
#include "core/bounded_queue.hpp"
#include "gpu/fallback.hpp"

namespace beambroker {

/// What the `compute` settings come to on this machine.
struct Compute {
    bool use_gpu = false;
    std::string device;  ///< the cards' names, or why the CPU is used
    size_t workers = 1;
    std::vector<WorkerPlace> places;  ///< one for each worker

    /// Throws if the settings demand a GPU and there is none, or if they name one that is not usable.
    static Compute choose(const ComputeSettings& settings, const HostShare& share = {});
};

/// Calls the job's `done`, and logs what that throws.
void hand_on(const Executor::Job& job, FrameResult result);

/// Threads that each own a Pipeline, and take frames from one queue.
class WorkerPool final : public Executor {
public:
    WorkerPool(Compute compute, size_t queue_bytes, gpu::Fallbacks& fallbacks);
    /// Finishes what is queued.
    ~WorkerPool() override;

    bool try_submit(Job job) override;
    void submit(Job job) override { queue_.push({std::move(job)}, 0); }
    bool skipping() const override { return skipping_; }
    bool behind() const override;
    size_t workers() const override { return compute_.workers; }
    std::optional<int> gpu() const override { return compute_.places.front().gpu; }

    /// From now on, frames get the outcome `skipped` at once.
    void skip_the_rest() { skipping_ = true; }
    QueueFill fill() const { return queue_.fill(); }
    const Compute& compute() const { return compute_; }
    uint64_t frames_analysed() const { return frames_analysed_; }

private:
    struct Queued {
        Job job;
        QueuedPlans::Place plan;  ///< or null
    };

    void work(const WorkerPlace& place, gpu::Fallbacks& fallbacks);

    Compute compute_;
    QueuedPlans plans_;
    BoundedQueue<Queued> queue_;
    std::atomic<bool> skipping_ = false;
    std::atomic<uint64_t> frames_analysed_ = 0;
    std::vector<std::jthread> threads_;
};

}  // namespace beambroker
