#pragma once

#include <deque>
#include <future>
#include <map>
#include <mutex>

#include "broker/ranks/messages.hpp"
#include "broker/workers.hpp"
#include "core/task_thread.hpp"

namespace beambroker::ranks {

/// On rank 0: has frames analysed by the ranks that have them, with rank 0's own plans, and hands on the results.
class RemoteWorkers final : public OtherWorkers {
public:
    explicit RemoteWorkers(Network& network);

    void submit(WorkerPool::Job job) override;
    void gather(const std::shared_ptr<beam::Accumulator>& accumulator, beam::Sums& into) override;
    size_t count() const override { return count_; }

    void add_workers(size_t count) { count_ += count; }
    uint64_t frames_analysed(size_t rank) const { return ranks_.at(rank).frames_analysed; }
    /// To be called many times a second.
    void tick();

    // None of these waits.
    void hear(size_t rank, news::Result news);
    void hear(size_t rank, const news::Refused& news);
    void hear(size_t rank, beam::Sums sums);

private:
    using Object = std::weak_ptr<const void>;
    struct Rank {
        explicit Rank(const std::string& name) : results{name, bounded_elsewhere} {}

        std::map<Object, uint64_t, std::owner_less<>> shared;  ///< only the orders' thread touches it
        std::deque<std::promise<beam::Sums>> gathering;        ///< under the mutex
        std::atomic<uint64_t> frames_analysed = 0;
        TaskThread results;  ///< bounded by the rank, which sends only so much that has not been taken
    };
    struct Group {
        uint64_t number = 0;
        size_t jobs = 0;
    };

    /// The object's number. The first time, `describe` is given that, and makes the order that shares it.
    uint64_t share(size_t rank, const std::shared_ptr<const void>& object,
                   const std::function<Order(uint64_t)>& describe);
    uint64_t share(size_t rank, const SettingsPtr& settings);
    uint64_t share(size_t rank, const PlanPtr& plan);
    WorkerPool::Job take_job(uint64_t number);

    Network& network_;
    std::atomic<size_t> count_ = 0;

    std::mutex mutex_;
    uint64_t numbered_ = 0;
    std::map<uint64_t, WorkerPool::Job> jobs_;
    std::map<const std::atomic<bool>*, Group> groups_;

    std::map<size_t, Rank> ranks_;
    uint64_t objects_ = 0;
    // A mask takes a while to compress, and whoever brings frames must not wait.
    TaskThread orders_thread_{"rank-orders", bounded_elsewhere};
};

}  // namespace beambroker::ranks
