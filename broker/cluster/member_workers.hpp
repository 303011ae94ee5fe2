#pragma once

#include <deque>

#include "broker/cluster/held_frames.hpp"

namespace beambroker::ranks {

/// On a rank other than 0: has this rank's analysis process work on the frames that rank 0's asks for, with copies of
/// that one's plans. What it cannot analyse it refuses, and rank 0 reads that back from the files. One thread gives it
/// requests, and none of them waits for the analysis.
class MemberWorkers final : public AnalysisClient, public std::enable_shared_from_this<MemberWorkers> {
public:
    MemberWorkers(Network& network, HeldFrames& held, AnalysisProcess& process);

    void obey(link::ToWorkers request);
    /// After the last request.
    void dismiss();

    void sync(AnalysisLink& process, uint64_t number) override;
    void done(const AnalysisJob& job, link::Result result) override;
    void returned(const AnalysisJob& job) override;
    void proved_fatal(const AnalysisJob& job, const std::string& reason) override;
    void hear(link::Gathered sums) override;
    void lose(const Death& death) override;
    void give_up() override;

private:
    void take(link::Sharing sharing);
    void take(const link::to_workers::StartOver& request);
    void take(const link::to_workers::Analyse& request);
    void take(const link::to_workers::GiveUp& request);
    void take(const link::to_workers::Taken& request);
    void take(const link::to_workers::Gather& request);
    void answer(link::Result result, bool may_wait);

    Network& network_;
    HeldFrames& held_;
    AnalysisProcess& process_;
    ByteBudget untaken_budget_;
    std::atomic<bool> dismissed_ = false;
    std::atomic<bool> given_up_ = false;

    std::mutex mutex_;
    uint64_t first_job_ = 0;
    std::map<uint64_t, std::shared_ptr<const link::Sharing>> objects_;  // for the next process
    std::deque<std::shared_ptr<const link::Sharing>> untold_;
    uint64_t told_epoch_ = 0;
    std::deque<SharedBytes> untaken_;
    size_t gathering_ = 0;
};

}  // namespace beambroker::ranks
