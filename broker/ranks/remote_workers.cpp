#include "broker/ranks/remote_workers.hpp"

#include "analysis/beam/accumulator.hpp"
#include "config/load.hpp"
#include "core/log.hpp"

namespace beambroker::ranks {

RemoteWorkers::RemoteWorkers(Network& network) : network_{network} {
    for (size_t rank = 1; rank < network.size(); ++rank) ranks_.try_emplace(rank, fmt::format("results-{}", rank));
}

uint64_t RemoteWorkers::share(size_t rank, const std::shared_ptr<const void>& object,
                              const std::function<Order(uint64_t)>& describe) {
    if (!object) return 0;
    const auto [entry, is_new] = ranks_.at(rank).shared.try_emplace(object, objects_ + 1);
    if (is_new) send(network_, rank, describe(++objects_));
    return entry->second;
}

uint64_t RemoteWorkers::share(size_t rank, const SettingsPtr& settings) {
    return share(rank, settings, [&](uint64_t object) {
        order::ShareSettings order{object, settings->json, settings->version, {}, settings->geometry.poni};
        for (const PixelMapPtr& map : maps_in(*settings)) {
            order.maps.push_back(share(rank, map, [&](uint64_t number) { return order::ShareMap{number, *map}; }));
        }
        return order;
    });
}

uint64_t RemoteWorkers::share(size_t rank, const PlanPtr& plan) {
    const SharedArray<uint32_t>& mask = plan->inputs.mask;
    const auto describe_mask = [&](uint64_t object) {
        return order::ShareMask{object, mask->size(), encode_chunk(bytes_of(*mask), Encoding::bslz4, sizeof(uint32_t))};
    };
    return share(rank, plan, [&](uint64_t object) {
        return order::SharePlan{object, share(rank, plan->inputs.settings), share(rank, mask, describe_mask),
                                plan->inputs};
    });
}

void RemoteWorkers::submit(WorkerPool::Job job) {
    const size_t rank = job.frame->message.proxy->rank;
    order::Analyse order{.placement = Placement::of(*job.frame),
                         .in_files = job.frame->message.proxy->in_files,
                         .may_refuse = job.refused != nullptr};
    if (job.context.rows != nullptr) order.rows_as_they_are = job.context.rows->as_they_are;

    const std::lock_guard lock{mutex_};
    Group& group = groups_[job.given_up];
    if (group.jobs++ == 0) group.number = ++numbered_;
    order.group = group.number;
    order.job = ++numbered_;
    orders_thread_.post([this, rank, order, plan = job.plan, sweep = job.context.sweep, sums = job.sums]() mutable {
        order.plan = share(rank, plan);
        order.sweep = share(rank, sweep, [&](uint64_t object) { return order::ShareSweep{object, *sweep}; });
        order.sums = share(rank, sums, [&](uint64_t object) {
            return order::ShareSums{object, plan->inputs.width, plan->inputs.height};
        });
        send(network_, rank, order);
    });
    jobs_.emplace(order.job, std::move(job));
}

WorkerPool::Job RemoteWorkers::take_job(uint64_t number) {
    const std::lock_guard lock{mutex_};
    WorkerPool::Job job = std::move(jobs_.at(number));
    jobs_.erase(number);
    if (--groups_.at(job.given_up).jobs == 0) groups_.erase(job.given_up);
    return job;
}

void RemoteWorkers::hear(size_t rank, news::Result news) {
    ranks_.at(rank).results.post([this, rank, news = std::move(news)]() mutable {
        const WorkerPool::Job job = take_job(news.job);
        if (news.has_layout) news.result.layout = job.plan->layout;
        if (job.context.rows != nullptr) job.context.rows->pixels = std::move(news.rows);
        if (news.result.outcome == Outcome::analysed) ++ranks_.at(rank).frames_analysed;
        send(network_, rank, order::Taken{});
        job.hand_on(std::move(news.result));
    });
}

void RemoteWorkers::hear(size_t /*rank*/, const news::Refused& news) {
    take_job(news.job).refused();
}

void RemoteWorkers::gather(const std::shared_ptr<beam::Accumulator>& accumulator, beam::Sums& into) {
    // One rank at a time, since each one's sums take 16 bytes a pixel.
    for (auto& entry : ranks_) {
        const auto promise = std::make_shared<std::promise<beam::Sums>>();
        std::future<beam::Sums> sums = promise->get_future();
        orders_thread_.post([this, &entry, accumulator, promise] {
            auto& [number, rank] = entry;
            const auto shared = rank.shared.find(accumulator);
            if (shared == rank.shared.end()) return promise->set_value({});
            const std::lock_guard lock{mutex_};
            rank.gathering.push_back(std::move(*promise));
            send(network_, number, order::Gather{shared->second});
        });
        into.merge(sums.get());
    }
}

void RemoteWorkers::hear(size_t rank, beam::Sums sums) {
    const std::lock_guard lock{mutex_};
    std::deque<std::promise<beam::Sums>>& gathering = ranks_.at(rank).gathering;
    gathering.front().set_value(std::move(sums));
    gathering.pop_front();
}

void RemoteWorkers::tick() {
    std::vector<uint64_t> given_up;
    const std::lock_guard lock{mutex_};
    for (const auto& [flag, group] : groups_) {
        if (*flag) given_up.push_back(group.number);
    }
    orders_thread_.post([this, given_up] {
        for (auto& entry : ranks_) {
            for (const uint64_t group : given_up) send(network_, entry.first, order::GiveUp{group});
            std::erase_if(entry.second.shared, [&](const auto& shared) {
                if (!shared.first.expired()) return false;
                send(network_, entry.first, order::Forget{shared.second});
                return true;
            });
        }
    });
}

}  // namespace beambroker::ranks
