#pragma once

#include <deque>

#include "broker/ranks/member_files.hpp"
#include "broker/workers.hpp"
#include "gpu/fft/selector.hpp"

namespace beambroker::ranks {

/// On a rank other than 0: analyses frames with copies of rank 0's plans. One thread gives it orders, and none of
/// them waits for the analysis.
class MemberWorkers {
public:
    struct Parts {
        Network& network;
        HeldFrames& held;
        const MemberFiles& files;
        WorkerPool& workers;
        const fft::Selector& fft;
    };

    explicit MemberWorkers(Parts parts);
    /// After the last order. What is still queued is skipped.
    ~MemberWorkers();
    MemberWorkers(const MemberWorkers&) = delete;
    MemberWorkers& operator=(const MemberWorkers&) = delete;

    void obey(order::ShareMap order);
    void obey(const order::ShareSettings& order);
    void obey(const order::ShareMask& order);
    void obey(order::SharePlan order);
    void obey(const order::ShareSweep& order);
    void obey(const order::ShareSums& order);
    void obey(const order::Forget& order);
    void obey(const order::Analyse& order);
    void obey(const order::GiveUp& order);
    void obey(const order::Taken& order);
    void obey(const order::Gather& order);

private:
    using Flag = std::atomic<bool>;
    using Object = std::variant<PixelMapPtr, SettingsPtr, SharedArray<uint32_t>, PlanPtr,
                                std::shared_ptr<const SweepModel>, std::shared_ptr<beam::Accumulator>>;

    template <class Pointer>
    Pointer find(uint64_t object) const {
        return object == 0 ? nullptr : std::get<Pointer>(objects_.at(object));
    }
    std::shared_ptr<Flag> flag_of(uint64_t group);
    WorkerPool::Job job_for(const order::Analyse& order);
    void answer(news::Result result, bool may_wait);

    const Parts parts_;
    std::map<uint64_t, Object> objects_;
    PlanPtr last_plan_;
    std::map<uint64_t, std::weak_ptr<Flag>> given_up_;

    ByteBudget untaken_budget_;
    std::mutex untaken_mutex_;
    std::deque<SharedBytes> untaken_;
    std::atomic<bool> dismissed_ = false;
    PendingWork jobs_;
    TaskThread read_back_thread_{"read-back", bounded_elsewhere};
    TaskThread sums_thread_{"sums", bounded_elsewhere};
};

}  // namespace beambroker::ranks
