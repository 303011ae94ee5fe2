#include "broker/cluster/member_workers.hpp"

#include "analysis/technique.hpp"
#include "config/load.hpp"

namespace beambroker::ranks {
namespace {

/// Workers wait while rank 0 has this much of their results still to hand on, as its own wait for its queues.
constexpr size_t most_untaken_bytes = 32'000'000;

}  // namespace

MemberWorkers::MemberWorkers(Dependencies uses) : uses_{std::move(uses)}, untaken_budget_{most_untaken_bytes} {}

MemberWorkers::~MemberWorkers() {
    dismissed_ = true;
    uses_.workers.skip_the_rest();
    jobs_.wait();
}

void MemberWorkers::obey(to_member::ShareMap request) {
    objects_[request.object] = std::make_shared<const PixelMap>(std::move(request.map));
}

void MemberWorkers::obey(const to_member::ShareSettings& request) {
    std::vector<PixelMapPtr> maps;
    maps.reserve(request.maps.size());
    for (const uint64_t map : request.maps) maps.push_back(find<PixelMapPtr>(map));
    objects_[request.object] = restore_settings(request.json, request.version, maps, request.poni, uses_.declarations);
}

void MemberWorkers::obey(const to_member::ShareMask& request) {
    const Bytes bytes =
        decode_chunk(request.compressed, {Encoding::bslz4, sizeof(uint32_t), request.pixels * sizeof(uint32_t)});
    std::vector<uint32_t> mask(request.pixels);
    std::ranges::copy(bytes, writable_bytes_of(mask).begin());
    objects_[request.object] = share(std::move(mask));
}

void MemberWorkers::obey(to_member::SharePlan request) {
    request.other_inputs.settings = find<SettingsPtr>(request.settings);
    request.other_inputs.mask = find<SharedArray<uint32_t>>(request.mask);
    objects_[request.object] = last_plan_ = build_plan(std::move(request.other_inputs), last_plan_);
}

void MemberWorkers::obey(const to_member::ShareInput& request) {
    for (const StageKind& kind : techniques_of(uses_.declarations).stages()) {
        if (request.type == kind.input_type) objects_[request.object] = kind.decode_input(request.encoded);
    }
}

void MemberWorkers::obey(const to_member::Forget& request) {
    objects_.erase(request.object);
}

std::shared_ptr<MemberWorkers::Flag> MemberWorkers::flag_of(uint64_t group) {
    if (auto flag = given_up_[group].lock()) return flag;
    std::erase_if(given_up_, [](const auto& entry) { return entry.second.expired(); });
    auto flag = std::make_shared<Flag>(false);
    given_up_[group] = flag;
    return flag;
}

void MemberWorkers::obey(const to_member::GiveUp& request) {
    *flag_of(request.group) = true;
}

WorkerPool::Job MemberWorkers::job_for(const to_member::Analyse& request) {
    const std::shared_ptr<Flag> given_up = flag_of(request.group);
    const auto done = [this, job = request.job, given_up, ticket = jobs_.add()](FrameResult result) {
        const bool has_layout = result.layout != nullptr;
        answer({job, std::move(result), has_layout}, true);
    };
    FrameContext context{&uses_.fft};
    for (const uint64_t input : request.inputs) context.inputs.push_back(find<StageInputPtr>(input));
    return {find<PlanPtr>(request.plan), nullptr, context, done, given_up.get()};
}

void MemberWorkers::obey(const to_member::Analyse& request) {
    WorkerPool::Job job = job_for(request);
    const uint64_t id = request.placement.id;
    if (request.in_files) {
        read_back_thread_.post([this, job, id, read = uses_.files.reader_of(request.placement.ticket, id)]() mutable {
            try {
                job.frame = std::make_shared<const Frame>(read());
            } catch (const std::exception& error) {
                return hand_on(job, {id, Outcome::failed, error.what()});
            }
            uses_.workers.submit(std::move(job));
        });
        return;
    }
    using enum HeldFrames::Use;
    const auto [frame, error] =
        uses_.held.use(request.placement, job.plan->inputs.settings->writer.enabled ? analyse : analyse_unsaved);
    job.frame = frame;
    if (!error.empty()) return answer({request.job, {id, Outcome::corrupt, error}}, false);
    if (!request.may_refuse) return uses_.workers.submit(std::move(job));
    if (!uses_.workers.try_submit(std::move(job))) send(uses_.network, to_leader::Refused{request.job});
}

void MemberWorkers::answer(to_leader::Result result, bool may_wait) {
    while (may_wait && !dismissed_ && !untaken_budget_.wait_for_room(std::chrono::milliseconds{100})) continue;
    {
        const std::lock_guard lock{untaken_mutex_};
        untaken_.push_back(untaken_budget_.charge({}, result.result.footprint()));
    }
    send(uses_.network, std::move(result));
}

void MemberWorkers::obey(const to_member::Taken& /*request*/) {
    const std::lock_guard lock{untaken_mutex_};
    untaken_.pop_front();
}

void MemberWorkers::obey(const to_member::Gather& request) {
    sums_thread_.post([this, input = find<StageInputPtr>(request.input)] {
        try {
            send(uses_.network, to_leader::Gathered{input->sums()});
        } catch (const std::bad_alloc&) {
            send(uses_.network, to_leader::Gathered{});
        }
    });
}

}  // namespace beambroker::ranks
