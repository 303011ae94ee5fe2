#include "broker/cluster/member_workers.hpp"

namespace beambroker::ranks {
namespace {

/// Results wait while rank 0 has this much of them still to hand on, as its own wait for its queues.
constexpr size_t most_untaken_bytes = 32'000'000;

bool any_job(const AnalysisJob& /*job*/) {
    return true;
}

}  // namespace

MemberWorkers::MemberWorkers(Network& network, HeldFrames& held, AnalysisProcess& process)
    : network_{network}, held_{held}, process_{process}, untaken_budget_{most_untaken_bytes} {}

void MemberWorkers::obey(link::ToWorkers request) {
    std::visit([this](auto& message) { take(std::move(message)); }, request);
}

void MemberWorkers::dismiss() {
    dismissed_ = true;
    process_.feed().withdraw(any_job, true);
}

void MemberWorkers::take(link::Sharing sharing) {
    const uint64_t object = std::visit([](const auto& message) { return message.object; }, sharing);
    const auto kept = std::make_shared<const link::Sharing>(std::move(sharing));
    const std::lock_guard lock{mutex_};
    std::holds_alternative<link::Forget>(*kept) ? void(objects_.erase(object)) : void(objects_.emplace(object, kept));
    untold_.push_back(kept);
    process_.wake();
}

void MemberWorkers::sync(AnalysisLink& process, uint64_t /*number*/) {
    std::unique_lock lock{mutex_};
    auto untold = std::exchange(untold_, {});
    if (std::exchange(told_epoch_, process.epoch) != process.epoch) {
        // An object's parts were shared before it, but numbered after it.
        untold.clear();
        for (const auto& [object, kept] : objects_) untold.push_back(kept);
        std::ranges::stable_sort(untold, {}, [](const auto& kept) { return kept->index(); });
    }
    lock.unlock();
    for (const auto& kept : untold) process.channel.send(*kept);
}

void MemberWorkers::take(const link::to_workers::StartOver& request) {
    std::unique_lock lock{mutex_};
    first_job_ = request.first_job;
    untaken_.clear();
    gathering_ = 0;
    const auto objects = objects_;
    lock.unlock();
    process_.feed().withdraw(any_job, true);
    for (const auto& [object, kept] : objects) take(link::Forget{object});
}

void MemberWorkers::take(const link::to_workers::Analyse& request) {
    using enum HeldFrames::Use;
    const auto [frame, error] = held_.use(request.placement, request.saved ? analyse : analyse_unsaved);
    if (!error.empty()) return answer({request.job, {request.placement.id, Outcome::corrupt, error}}, false);
    const AnalysisJob job{
        shared_from_this(), frame, {.plan = request.plan, .inputs = request.inputs}, request.job, request.group};
    if (given_up_ || !process_.feed().try_submit(job)) returned(job);
}

void MemberWorkers::take(const link::to_workers::GiveUp& request) {
    process_.feed().withdraw([&](const AnalysisJob& job) { return job.group == request.group; });
}

void MemberWorkers::give_up() {
    given_up_ = true;
    process_.feed().withdraw(any_job);
}

void MemberWorkers::answer(link::Result result, bool may_wait) {
    while (may_wait && !dismissed_ && !untaken_budget_.wait_for_room(std::chrono::milliseconds{100})) continue;
    const std::lock_guard lock{mutex_};
    if (result.job < first_job_) return;
    untaken_.push_back(untaken_budget_.charge({}, result.result.footprint()));
    send(network_, link::FromWorkers{std::move(result)});
}

void MemberWorkers::done(const AnalysisJob& job, link::Result result) {
    result.job = job.own_number;
    answer(std::move(result), true);
}

void MemberWorkers::returned(const AnalysisJob& job) {
    send(network_, link::FromWorkers{link::Refused{job.own_number}});
}

void MemberWorkers::proved_fatal(const AnalysisJob& job, const std::string& reason) {
    answer({job.own_number, {job.frame->id, Outcome::failed, reason}}, false);
}

void MemberWorkers::take(const link::to_workers::Taken& /*request*/) {
    const std::lock_guard lock{mutex_};
    if (!untaken_.empty()) untaken_.pop_front();
}

void MemberWorkers::take(const link::to_workers::Gather& request) {
    const std::lock_guard lock{mutex_};
    // Without a process there are no sums.
    if (!process_.is_running()) return send(network_, link::FromWorkers{link::Gathered{}});
    ++gathering_;
    process_.tell(request);
}

void MemberWorkers::hear(link::Gathered sums) {
    const std::lock_guard lock{mutex_};
    if (gathering_ == 0) return;
    --gathering_;
    send(network_, link::FromWorkers{std::move(sums)});
}

void MemberWorkers::lose(const Death& /*death*/) {
    process_.feed().withdraw(any_job);
    const std::lock_guard lock{mutex_};
    for (; gathering_ > 0; --gathering_) send(network_, link::FromWorkers{link::Gathered{}});
}

}  // namespace beambroker::ranks
