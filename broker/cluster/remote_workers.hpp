#pragma once

#include <deque>
#include <future>
#include <map>
#include <mutex>

#include "broker/cluster/messages.hpp"
#include "broker/executor/worker_pool.hpp"
#include "core/task_thread.hpp"

namespace beambroker::ranks {

/// On rank 0: has each frame analysed by the rank that has it, with rank 0's own plans, and hands on the results.
class RemoteWorkers final : public Executor {
public:
    explicit RemoteWorkers(Network& network);

    /// `own` gets the frames of rank 0.
    Executor& together_with(Executor& own) {
        own_ = &own;
        return *this;
    }

    bool try_submit(Job job) override;
    void submit(Job job) override;
    void gather(const StageInputPtr& input, const std::function<void(ByteSpan)>& take) override;
    bool skipping() const override { return own_->skipping(); }
    bool behind() const override { return own_->behind(); }
    size_t workers() const override { return own_->workers() + count_; }
    std::optional<int> gpu() const override { return own_->gpu(); }

    void add_workers(size_t count) { count_ += count; }
    uint64_t frames_analysed(size_t rank) const { return ranks_.at(rank).frames_analysed; }
    /// To be called many times a second.
    void tick();

    // None of these waits.
    void hear(size_t rank, to_leader::Result report);
    void hear(size_t rank, const to_leader::Refused& report);
    void hear(size_t rank, to_leader::Gathered report);

private:
    using Object = std::weak_ptr<const void>;
    struct Rank {
        explicit Rank(const std::string& name) : results{name, bounded_elsewhere} {}

        std::map<Object, uint64_t, std::owner_less<>> shared;  ///< only the requests' thread touches it
        std::deque<std::promise<Bytes>> gathering;             ///< under the mutex
        std::atomic<uint64_t> frames_analysed = 0;
        TaskThread results;  ///< bounded by the rank, which sends only so much that has not been taken
    };
    struct Group {
        uint64_t number = 0;
        size_t jobs = 0;
    };

    /// The object's number. The first time, `describe` is given that, and makes the request that shares it.
    uint64_t share(size_t rank, const std::shared_ptr<const void>& object,
                   const std::function<ToMember(uint64_t)>& describe);
    uint64_t share(size_t rank, const SettingsPtr& settings);
    uint64_t share(size_t rank, const PlanPtr& plan);
    Job take_job(uint64_t number);

    Network& network_;
    Executor* own_ = nullptr;
    std::atomic<size_t> count_ = 0;

    std::mutex mutex_;
    uint64_t numbered_ = 0;
    std::map<uint64_t, Job> jobs_;
    std::map<const std::atomic<bool>*, Group> groups_;

    std::map<size_t, Rank> ranks_;
    uint64_t objects_ = 0;
    // A mask takes a while to compress, and whoever brings frames must not wait.
    TaskThread requests_thread_{"rank-requests", bounded_elsewhere};
};

}  // namespace beambroker::ranks
