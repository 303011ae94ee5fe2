#pragma once

#include <deque>

#include "broker/cluster/member_files.hpp"
#include "broker/executor/worker_pool.hpp"
#include "core/non_copyable.hpp"
#include "gpu/fft/selector.hpp"

namespace beambroker::ranks {

/// On a rank other than 0: analyses frames with copies of rank 0's plans. One thread gives it requests, and none of
/// them waits for the analysis.
class MemberWorkers : NonCopyable {
public:
    struct Dependencies {
        Network& network;
        HeldFrames& held;
        const MemberFiles& files;
        WorkerPool& workers;
        const fft::Selector& fft;
        DeclarationsPtr declarations;
    };

    explicit MemberWorkers(Dependencies uses);
    /// After the last request. What is still queued is skipped.
    ~MemberWorkers();

    void obey(to_member::ShareMap request);
    void obey(const to_member::ShareSettings& request);
    void obey(const to_member::ShareMask& request);
    void obey(to_member::SharePlan request);
    void obey(const to_member::ShareInput& request);
    void obey(const to_member::Forget& request);
    void obey(const to_member::Analyse& request);
    void obey(const to_member::GiveUp& request);
    void obey(const to_member::Taken& request);
    void obey(const to_member::Gather& request);

private:
    using Flag = std::atomic<bool>;
    using Object = std::variant<PixelMapPtr, SettingsPtr, SharedArray<uint32_t>, PlanPtr, StageInputPtr>;

    template <class Pointer>
    Pointer find(uint64_t object) const {
        return object == 0 ? nullptr : std::get<Pointer>(objects_.at(object));
    }
    std::shared_ptr<Flag> flag_of(uint64_t group);
    WorkerPool::Job job_for(const to_member::Analyse& request);
    void answer(to_leader::Result result, bool may_wait);

    const Dependencies uses_;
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
