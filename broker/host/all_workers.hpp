#pragma once

#include <deque>
#include <future>
#include <mutex>

#include "broker/link/channel.hpp"
#include "broker/link/sharer.hpp"
#include "core/task_thread.hpp"

namespace beambroker::host {

/// The workers of all ranks. It has each frame analysed by the rank that has it, with this process' own plans.
class AllWorkers final : public Executor {
public:
    AllWorkers(Executor& own, link::Channel& channel, const link::Start& start);

    void submit(Job job) override;
    void gather(const StageInputPtr& input, const std::function<void(ByteSpan)>& take) override;
    bool skipping() const override { return own_.skipping(); }
    bool behind() const override { return own_.behind(); }
    size_t workers() const override { return own_.workers() + other_workers_; }
    std::optional<int> gpu() const override { return own_.gpu(); }

    /// To be called many times a second.
    void tick();
    /// No other rank will be heard again.
    void give_up();

    // None of these waits.
    void hear(size_t rank, link::Result report);
    void hear(size_t rank, const link::Refused& report);
    void hear(size_t rank, link::Gathered report);

private:
    struct Rank {
        link::Sharer sharer;                        ///< only the requests' thread touches it
        std::deque<std::promise<Bytes>> gathering;  ///< under the mutex
        std::unique_ptr<TaskThread> results;  ///< bounded by the rank, which sends only so much that has not been taken
    };
    struct Group {
        uint64_t number = 0;
        size_t jobs = 0;
    };

    void send(size_t rank, link::ToWorkers request) {
        channel_.tell(link::Numbered<link::ToWorkers>{rank, std::move(request)});
    }
    /// Nothing for a job of an earlier process.
    std::optional<Job> take_job(uint64_t number);

    Executor& own_;
    link::Channel& channel_;
    const size_t other_workers_;

    std::mutex mutex_;
    uint64_t numbered_;
    bool given_up_ = false;
    std::map<uint64_t, Job> jobs_;
    std::map<const std::atomic<bool>*, Group> groups_;

    std::map<size_t, Rank> ranks_;
    // A mask takes a while to compress, and whoever brings frames must not wait.
    TaskThread requests_thread_{"rank-requests", bounded_elsewhere};
};

}  // namespace beambroker::host
