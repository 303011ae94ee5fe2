#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "analysis/executor.hpp"
#include "broker/executor/placement.hpp"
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

/// Tells other threads how long one has been at its present work.
class BusyTimer {
public:
    template <class Work>
    auto time(const Work& work) {
        since_ = Clock::now();
        const std::unique_ptr<BusyTimer, void (*)(BusyTimer*)> stop{this,
                                                                    [](BusyTimer* timer) { timer->since_ = idle; }};
        return work();
    }
    double busy_s() const { return std::max(seconds_since(since_), 0.0); }

private:
    static constexpr Clock::time_point idle = Clock::time_point::max();

    std::atomic<Clock::time_point> since_{idle};
};

/// Threads that each own a Pipeline, and take frames from one queue.
class WorkerPool final : public Executor {
public:
    WorkerPool(Compute compute, gpu::Fallbacks& fallbacks);
    /// Finishes what is queued.
    ~WorkerPool() override;

    void submit(Job job) override { queue_.push(std::move(job), 0); }
    bool skipping() const override { return skipping_; }
    bool behind() const override { return behind_; }
    size_t workers() const override { return compute_.workers; }
    std::optional<int> gpu() const override { return compute_.places.front().gpu; }

    /// The frames that wait are in the recording process, which tells how it is with them.
    void pace(bool behind, bool skipping) {
        behind_ = behind;
        skipping_ = skipping;
    }
    const Compute& compute() const { return compute_; }
    /// How long the slowest worker has been at its frame.
    double longest_frame_s() const;
    /// The frames that the series' analyses have read back for a second analysis.
    uint64_t analysed_again() const { return analysed_again_; }
    bool has_analysed() const { return has_analysed_; }

private:
    void work(size_t worker, gpu::Fallbacks& fallbacks);

    Compute compute_;
    BoundedQueue<Job> queue_{bounded_elsewhere};
    std::atomic<bool> behind_ = false;
    std::atomic<bool> skipping_ = false;
    std::atomic<uint64_t> analysed_again_ = 0;
    std::atomic<bool> has_analysed_ = false;
    std::vector<BusyTimer> timers_;
    std::vector<std::jthread> threads_;
};

}  // namespace beambroker
