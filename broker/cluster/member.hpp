#pragma once

#include "broker/cluster/member_files.hpp"
#include "broker/cluster/member_workers.hpp"
#include "broker/executor/capacity.hpp"
#include "input/frame_source.hpp"
#include "input/stream/intake.hpp"
#include "input/stream/message_memory.hpp"

namespace beambroker::ranks {

/// A rank other than 0. It takes its share of the frames, tells rank 0 of each, and writes and analyses them as it is
/// told. Its owner calls `tick` many times a second, until that returns false.
class Member final : public Intake {
public:
    /// Null if rank 0 does not start. It reads frames from `source`, or from the stream if that is null.
    static std::unique_ptr<Member> join(Network& network, const Settings& settings, const std::string& task,
                                        FrameSource* source);
    Member(Network& network, const Settings& settings, const to_member::Welcome& welcome, FrameSource* source);
    ~Member() override;

    bool tick();
    /// Asks rank 0 to stop the whole job.
    void request_stop() { wants_stop_ = true; }

    bool wait_for_room(std::chrono::milliseconds limit) const override;
    ByteBudget& budget() override { return budget_; }
    Problems& problems() override { return problems_; }
    void take(Message read, const RawMessage& message, size_t connection) override;
    void add_stray(const RawMessage& message, const std::string& reason) override;

private:
    void attend();
    void obey(const Pace& request);
    void obey(const to_member::Read& request);
    void obey(const to_member::Release& request) { held_.release(request.ticket); }
    void obey(link::ToWorkers& request) { workers_->obey(std::move(request)); }
    void tell_of(Frame frame, std::optional<to_leader::Arrived::Camera> camera, size_t connection);
    void rescue(const std::string& reason);
    void report();

    Network& network_;
    const InputSettings input_;
    FrameSource* const source_;
    const Capacity capacity_;
    std::atomic<bool> read_input_ = false;
    std::atomic<bool> wants_stop_ = false;
    std::atomic<bool> dismissed_ = false;
    Clock::time_point next_report_;
    std::vector<std::shared_ptr<const NegativeMarks>> marks_{input_.connection_count()};  // as rank 0 knows them

    // Each member uses only those above it, so they are destroyed in a safe order.
    MessageMemory message_memory_;
    Problems problems_;
    ByteBudget budget_;
    HeldFrames held_;
    std::unique_ptr<Writer> writer_;
    AnalysisProcess analysis_;
    std::mutex report_mutex_;  // so that no older state overtakes a newer
    std::unique_ptr<Ingest> ingest_;
    MemberFiles files_{network_, held_, writer_.get(), [this] { report(); }};
    std::shared_ptr<MemberWorkers> workers_ = std::make_shared<MemberWorkers>(network_, held_, analysis_);
    std::optional<TaskThread> reader_;
    std::jthread requests_;
};

}  // namespace beambroker::ranks
