#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "analysis/plan.hpp"
#include "broker/queued_plans.hpp"
#include "broker/seats.hpp"
#include "core/bounded_queue.hpp"
#include "gpu/fallback.hpp"

namespace beambroker {

/// What the `compute` settings come to on this machine.
struct Compute {
    bool use_gpu = false;
    std::string device;  ///< the cards' names, or why the CPU is used
    size_t workers = 1;
    std::vector<Seat> seats;  ///< one for each worker

    /// Throws if the settings demand a GPU and there is none, or if they name one that is not usable.
    static Compute choose(const ComputeSettings& settings, const HostShare& share = {});
};

class OtherWorkers;

namespace beam {
struct Sums;
}

/// Threads that each own a Pipeline, and take frames from one queue. Frames go in and plain values come out.
class WorkerPool {
public:
    /// What the pointers name must live until `done` has been called.
    struct Job {
        PlanPtr plan;
        FramePtr frame;
        FrameContext context;
        std::function<void(FrameResult)> done;
        const std::atomic<bool>* given_up;
        std::shared_ptr<beam::Accumulator> sums;  ///< the context's
        /// Called in place of `done` if another rank's queue turns out to be full. It must not wait.
        std::function<void()> refused;
        QueuedPlans::Place place;  ///< set by the pool

        void hand_on(FrameResult result) const;
    };

    /// With `others`, the job for a frame that has a proxy goes to its rank.
    WorkerPool(Compute compute, size_t queue_bytes, gpu::Fallbacks& fallbacks, OtherWorkers* others = nullptr);
    /// Finishes what is queued.
    ~WorkerPool();
    WorkerPool(const WorkerPool&) = delete;
    WorkerPool& operator=(const WorkerPool&) = delete;

    /// False if the queue is full. Otherwise `done` is called once, on a worker's thread. If `given_up` is set by the
    /// frame's turn, or its plan has had to make room for later ones, the outcome is `skipped`.
    bool try_submit(Job job);
    /// For a caller that bounds its own jobs: it is always taken.
    void submit(Job job);
    /// From now on, frames get the outcome `skipped` at once.
    void skip_the_rest() { skipping_ = true; }
    bool skipping() const { return skipping_; }

    /// Whether the queue is so full that optional work should give way.
    bool behind() const;
    QueueFill fill() const { return queue_.fill(); }
    const Compute& compute() const { return compute_; }
    /// On all ranks.
    size_t count() const;
    OtherWorkers* others() const { return others_; }
    uint64_t frames_analysed() const { return frames_analysed_; }

private:
    void work(const Seat& seat, gpu::Fallbacks& fallbacks);

    Compute compute_;
    OtherWorkers* others_;
    QueuedPlans plans_;
    BoundedQueue<Job> queue_;
    std::atomic<bool> skipping_ = false;
    std::atomic<uint64_t> frames_analysed_ = 0;
    std::vector<std::jthread> threads_;
};

/// The workers of the ranks from 1 on.
class OtherWorkers {
public:
    OtherWorkers() = default;
    virtual ~OtherWorkers() = default;
    OtherWorkers(const OtherWorkers&) = delete;
    OtherWorkers& operator=(const OtherWorkers&) = delete;

    /// It never waits.
    virtual void submit(WorkerPool::Job job) = 0;
    /// Adds what they have summed for this accumulator so far.
    virtual void gather(const std::shared_ptr<beam::Accumulator>& accumulator, beam::Sums& into) = 0;
    virtual size_t count() const = 0;
};

}  // namespace beambroker
