#include "broker/host/all_workers.hpp"

#include <fmt/core.h>

namespace beambroker::host {

// Each process has numbers of its own, which are above those of any recording process.
AllWorkers::AllWorkers(Executor& own, link::Channel& channel, const link::Start& start)
    : own_{own}, channel_{channel}, other_workers_{start.other_workers}, numbered_{start.epoch << 40} {
    for (size_t rank = 1; rank < start.ranks; ++rank) {
        const auto share = [this, rank](link::Sharing sharing) { send(rank, std::move(sharing)); };
        ranks_.emplace(rank, Rank{{share, numbered_},
                                  {},
                                  std::make_unique<TaskThread>(fmt::format("results-{}", rank), bounded_elsewhere)});
        send(rank, link::to_workers::StartOver{numbered_});
    }
}

void AllWorkers::submit(Job job) {
    if (!job.frame->message.proxy) return own_.submit(std::move(job));
    const size_t rank = job.frame->message.proxy->rank;
    link::to_workers::Analyse request{.placement = link::Placement::of(*job.frame),
                                      .saved = job.plan->inputs.settings->writer.enabled};

    const std::lock_guard lock{mutex_};
    Group& group = groups_[job.given_up];
    if (group.jobs++ == 0) group.number = ++numbered_;
    request.group = group.number;
    request.job = ++numbered_;
    requests_thread_.post([this, rank, request, plan = job.plan, inputs = job.context.inputs]() mutable {
        link::Sharer& sharer = ranks_.at(rank).sharer;
        request.plan = sharer.share(plan);
        for (const StageInputPtr& input : inputs) request.inputs.push_back(sharer.share(input));
        send(rank, request);
    });
    jobs_.emplace(request.job, std::move(job));
}

std::optional<Executor::Job> AllWorkers::take_job(uint64_t number) {
    const std::lock_guard lock{mutex_};
    auto found = jobs_.extract(number);
    if (!found) return std::nullopt;
    if (--groups_.at(found.mapped().given_up).jobs == 0) groups_.erase(found.mapped().given_up);
    return std::move(found.mapped());
}

void AllWorkers::hear(size_t rank, link::Result report) {
    ranks_.at(rank).results->post([this, rank, report = std::move(report)]() mutable {
        const std::optional<Job> job = take_job(report.job);
        if (!job) return;
        if (report.has_layout) report.result.layout = job->plan->layout;
        send(rank, link::to_workers::Taken{});
        hand_on(*job, std::move(report.result));
    });
}

void AllWorkers::hear(size_t /*rank*/, const link::Refused& report) {
    if (const std::optional<Job> job = take_job(report.job)) job->refused();
}

void AllWorkers::gather(const StageInputPtr& input, const std::function<void(ByteSpan)>& take) {
    // One rank at a time, since each one's sums can be larger than a frame.
    for (auto& entry : ranks_) {
        const auto promise = std::make_shared<std::promise<Bytes>>();
        std::future<Bytes> sums = promise->get_future();
        requests_thread_.post([this, &entry, input, promise] {
            auto& [number, rank] = entry;
            const uint64_t object = rank.sharer.number_of(input);
            std::unique_lock lock{mutex_};
            if (object == 0 || given_up_) return promise->set_value({});
            rank.gathering.push_back(std::move(*promise));
            lock.unlock();
            send(number, link::to_workers::Gather{object});
        });
        if (const Bytes bytes = sums.get(); !bytes.empty()) take(bytes);
    }
}

void AllWorkers::hear(size_t rank, link::Gathered report) {
    const std::lock_guard lock{mutex_};
    std::deque<std::promise<Bytes>>& gathering = ranks_.at(rank).gathering;
    if (gathering.empty()) return;
    gathering.front().set_value(std::move(report.sums));
    gathering.pop_front();
}

void AllWorkers::give_up() {
    const std::lock_guard lock{mutex_};
    given_up_ = true;
    jobs_.clear();
    groups_.clear();
    for (auto& entry : ranks_) entry.second.gathering.clear();
}

void AllWorkers::tick() {
    if (ranks_.empty()) return;
    std::vector<uint64_t> given_up;
    const std::lock_guard lock{mutex_};
    for (const auto& [flag, group] : groups_) {
        if (*flag) given_up.push_back(group.number);
    }
    requests_thread_.post([this, given_up] {
        for (auto& [number, rank] : ranks_) {
            for (const uint64_t group : given_up) send(number, link::to_workers::GiveUp{group});
            rank.sharer.forget_the_expired();
        }
    });
}

}  // namespace beambroker::host
