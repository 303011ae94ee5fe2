#include "broker/cluster/remote_workers.hpp"

#include <fmt/core.h>

namespace beambroker::ranks {

RemoteWorkers::RemoteWorkers(Network& network) : network_{network} {
    for (size_t rank = 1; rank < network.size(); ++rank) ranks_.try_emplace(rank, fmt::format("results-{}", rank));
}

uint64_t RemoteWorkers::share(size_t rank, const std::shared_ptr<const void>& object,
                              const std::function<ToMember(uint64_t)>& describe) {
    if (!object) return 0;
    const auto [entry, is_new] = ranks_.at(rank).shared.try_emplace(object, objects_ + 1);
    if (is_new) send(network_, rank, describe(++objects_));
    return entry->second;
}

uint64_t RemoteWorkers::share(size_t rank, const SettingsPtr& settings) {
    return share(rank, settings, [&](uint64_t object) {
        to_member::ShareSettings request{object, settings->json, settings->version, {}, settings->geometry.poni};
        for (const NamedMap& named : settings->maps) {
            const PixelMapPtr& map = named.map;
            request.maps.push_back(
                share(rank, map, [&](uint64_t number) { return to_member::ShareMap{number, *map}; }));
        }
        return request;
    });
}

uint64_t RemoteWorkers::share(size_t rank, const PlanPtr& plan) {
    const SharedArray<uint32_t>& mask = plan->inputs.mask;
    const auto describe_mask = [&](uint64_t object) {
        return to_member::ShareMask{object, mask->size(),
                                    encode_chunk(bytes_of(*mask), Encoding::bslz4, sizeof(uint32_t))};
    };
    return share(rank, plan, [&](uint64_t object) {
        return to_member::SharePlan{object, share(rank, plan->inputs.settings), share(rank, mask, describe_mask),
                                    plan->inputs};
    });
}

bool RemoteWorkers::try_submit(Job job) {
    if (!job.frame->message.proxy) return own_->try_submit(std::move(job));
    submit(std::move(job));
    return true;
}

void RemoteWorkers::submit(Job job) {
    if (!job.frame->message.proxy) return own_->submit(std::move(job));
    const size_t rank = job.frame->message.proxy->rank;
    to_member::Analyse request{.placement = Placement::of(*job.frame),
                               .in_files = job.frame->message.proxy->in_files,
                               .may_refuse = job.refused != nullptr};

    const std::lock_guard lock{mutex_};
    Group& group = groups_[job.given_up];
    if (group.jobs++ == 0) group.number = ++numbered_;
    request.group = group.number;
    request.job = ++numbered_;
    requests_thread_.post([this, rank, request, plan = job.plan, inputs = job.context.inputs]() mutable {
        request.plan = share(rank, plan);
        for (const StageInputPtr& input : inputs) {
            request.inputs.push_back(share(rank, input, [&shared = *input](uint64_t object) {
                return to_member::ShareInput{object, typeid(shared).name(), shared.encode()};
            }));
        }
        send(network_, rank, request);
    });
    jobs_.emplace(request.job, std::move(job));
}

Executor::Job RemoteWorkers::take_job(uint64_t number) {
    const std::lock_guard lock{mutex_};
    Job job = std::move(jobs_.at(number));
    jobs_.erase(number);
    if (--groups_.at(job.given_up).jobs == 0) groups_.erase(job.given_up);
    return job;
}

void RemoteWorkers::hear(size_t rank, to_leader::Result report) {
    ranks_.at(rank).results.post([this, rank, report = std::move(report)]() mutable {
        const Job job = take_job(report.job);
        if (report.has_layout) report.result.layout = job.plan->layout;
        if (report.result.outcome == Outcome::analysed) ++ranks_.at(rank).frames_analysed;
        send(network_, rank, to_member::Taken{});
        hand_on(job, std::move(report.result));
    });
}

void RemoteWorkers::hear(size_t /*rank*/, const to_leader::Refused& report) {
    take_job(report.job).refused();
}

void RemoteWorkers::gather(const StageInputPtr& input, const std::function<void(ByteSpan)>& take) {
    // One rank at a time, since each one's sums can be larger than a frame.
    for (auto& entry : ranks_) {
        const auto promise = std::make_shared<std::promise<Bytes>>();
        std::future<Bytes> sums = promise->get_future();
        requests_thread_.post([this, &entry, input, promise] {
            auto& [number, rank] = entry;
            const auto shared = rank.shared.find(input);
            if (shared == rank.shared.end()) return promise->set_value({});
            const std::lock_guard lock{mutex_};
            rank.gathering.push_back(std::move(*promise));
            send(network_, number, to_member::Gather{shared->second});
        });
        if (const Bytes bytes = sums.get(); !bytes.empty()) take(bytes);
    }
}

void RemoteWorkers::hear(size_t rank, to_leader::Gathered report) {
    const std::lock_guard lock{mutex_};
    std::deque<std::promise<Bytes>>& gathering = ranks_.at(rank).gathering;
    gathering.front().set_value(std::move(report.sums));
    gathering.pop_front();
}

void RemoteWorkers::tick() {
    std::vector<uint64_t> given_up;
    const std::lock_guard lock{mutex_};
    for (const auto& [flag, group] : groups_) {
        if (*flag) given_up.push_back(group.number);
    }
    requests_thread_.post([this, given_up] {
        for (auto& entry : ranks_) {
            for (const uint64_t group : given_up) send(network_, entry.first, to_member::GiveUp{group});
            std::erase_if(entry.second.shared, [&](const auto& shared) {
                if (!shared.first.expired()) return false;
                send(network_, entry.first, to_member::Forget{shared.second});
                return true;
            });
        }
    });
}

}  // namespace beambroker::ranks
