#include "broker/ranks/member_workers.hpp"

#include "analysis/beam/accumulator.hpp"
#include "config/load.hpp"

namespace beambroker::ranks {
namespace {

/// Workers wait while rank 0 has this much of their results still to hand on, as its own wait for its queues.
constexpr size_t most_untaken_bytes = 32'000'000;

}  // namespace

MemberWorkers::MemberWorkers(Parts parts) : parts_{parts}, untaken_budget_{most_untaken_bytes} {}

MemberWorkers::~MemberWorkers() {
    dismissed_ = true;
    parts_.workers.skip_the_rest();
    jobs_.wait();
}

void MemberWorkers::obey(order::ShareMap order) {
    objects_[order.object] = std::make_shared<const PixelMap>(std::move(order.map));
}

void MemberWorkers::obey(const order::ShareSettings& order) {
    std::vector<PixelMapPtr> maps;
    maps.reserve(order.maps.size());
    for (const uint64_t map : order.maps) maps.push_back(find<PixelMapPtr>(map));
    objects_[order.object] = restore_settings(order.json, order.version, maps, order.poni);
}

void MemberWorkers::obey(const order::ShareMask& order) {
    const Bytes bytes =
        decode_chunk(order.compressed, {Encoding::bslz4, sizeof(uint32_t), order.pixels * sizeof(uint32_t)});
    std::vector<uint32_t> mask(order.pixels);
    std::ranges::copy(bytes, writable_bytes_of(mask).begin());
    objects_[order.object] = share(std::move(mask));
}

void MemberWorkers::obey(order::SharePlan order) {
    order.other_inputs.settings = find<SettingsPtr>(order.settings);
    order.other_inputs.mask = find<SharedArray<uint32_t>>(order.mask);
    objects_[order.object] = last_plan_ = build_plan(std::move(order.other_inputs), last_plan_);
}

void MemberWorkers::obey(const order::ShareSweep& order) {
    objects_[order.object] = std::make_shared<const SweepModel>(order.model);
}

void MemberWorkers::obey(const order::ShareSums& order) {
    objects_[order.object] = std::make_shared<beam::Accumulator>(order.width, order.height);
}

void MemberWorkers::obey(const order::Forget& order) {
    objects_.erase(order.object);
}

std::shared_ptr<MemberWorkers::Flag> MemberWorkers::flag_of(uint64_t group) {
    if (auto flag = given_up_[group].lock()) return flag;
    std::erase_if(given_up_, [](const auto& entry) { return entry.second.expired(); });
    auto flag = std::make_shared<Flag>(false);
    given_up_[group] = flag;
    return flag;
}

void MemberWorkers::obey(const order::GiveUp& order) {
    *flag_of(order.group) = true;
}

WorkerPool::Job MemberWorkers::job_for(const order::Analyse& order) {
    const auto sums = find<std::shared_ptr<beam::Accumulator>>(order.sums);
    const auto rows = order.rows_as_they_are
                          ? std::make_shared<tomography::TakenRows>(tomography::TakenRows{*order.rows_as_they_are})
                          : nullptr;
    const std::shared_ptr<Flag> given_up = flag_of(order.group);
    const auto done = [this, job = order.job, rows, given_up, ticket = jobs_.add()](FrameResult result) {
        const bool has_layout = result.layout != nullptr;
        answer({job, std::move(result), has_layout, rows ? std::move(rows->pixels) : std::vector<float>{}}, true);
    };
    const FrameContext context{sums.get(), find<std::shared_ptr<const SweepModel>>(order.sweep), &parts_.fft,
                               rows.get()};
    return {find<PlanPtr>(order.plan), nullptr, context, done, given_up.get(), sums};
}

void MemberWorkers::obey(const order::Analyse& order) {
    WorkerPool::Job job = job_for(order);
    const uint64_t id = order.placement.id;
    if (order.in_files) {
        read_back_thread_.post([this, job, id, read = parts_.files.reader_of(order.placement.ticket, id)]() mutable {
            try {
                job.frame = std::make_shared<const Frame>(read());
            } catch (const std::exception& error) {
                return job.hand_on({id, Outcome::failed, error.what()});
            }
            parts_.workers.submit(std::move(job));
        });
        return;
    }
    using enum HeldFrames::Use;
    const auto [frame, error] =
        parts_.held.use(order.placement, job.plan->inputs.settings->writer.enabled ? analyse : analyse_unsaved);
    job.frame = frame;
    if (!error.empty()) return answer({order.job, {id, Outcome::corrupt, error}}, false);
    if (!order.may_refuse) return parts_.workers.submit(std::move(job));
    if (!parts_.workers.try_submit(std::move(job))) send(parts_.network, news::Refused{order.job});
}

void MemberWorkers::answer(news::Result result, bool may_wait) {
    while (may_wait && !dismissed_ && !untaken_budget_.wait_for_room(std::chrono::milliseconds{100})) continue;
    {
        const std::lock_guard lock{untaken_mutex_};
        untaken_.push_back(untaken_budget_.charge({}, result.result.footprint() + bytes_of(result.rows).size()));
    }
    send(parts_.network, std::move(result));
}

void MemberWorkers::obey(const order::Taken& /*order*/) {
    const std::lock_guard lock{untaken_mutex_};
    untaken_.pop_front();
}

void MemberWorkers::obey(const order::Gather& order) {
    sums_thread_.post([this, sums = find<std::shared_ptr<beam::Accumulator>>(order.sums)] {
        try {
            send(parts_.network, sums->snapshot());
        } catch (const std::bad_alloc&) {
            send(parts_.network, beam::Sums{});  // the proposal counts only the frames that it has
        }
    });
}

}  // namespace beambroker::ranks
