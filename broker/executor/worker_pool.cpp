#include "broker/executor/worker_pool.hpp"

#include <algorithm>

#include "analysis/pipeline.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/task_thread.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

bool names_cards(const ComputeSettings& settings) {
    return settings.device != DeviceChoice::cpu && settings.gpus != std::vector{0};
}

/// Ranks on one host share out the cards that are named, or else take one each of all that there are.
std::vector<int> cards_for(const ComputeSettings& settings, const HostShare& share) {
    if (settings.device == DeviceChoice::cpu) return {};
    if (names_cards(settings) || share.place == 0) return share_out(settings.gpus, share.place, share.ranks);
    return {static_cast<int>(share.place) % std::clamp(gpu::device_count(), 1, gpu::most_devices)};
}

}  // namespace

Compute Compute::choose(const ComputeSettings& settings, const HostShare& share) {
    const bool cards_named = names_cards(settings);
    std::vector<Card> cards;
    std::vector<std::string> names;
    std::string fault = settings.device == DeviceChoice::cpu ? "compute.device is cpu" : "";
    for (const int index : cards_for(settings, share)) {
        const gpu::DeviceInfo found = gpu::find_device(index);
        if (found.usable) {
            cards.push_back({index, cores_near(found.pci_address)});
            names.push_back(found.description);
        } else {
            fault = cards_named ? fmt::format("GPU {}: {}", index, found.description) : found.description;
        }
    }
    if (cards_named && !fault.empty()) fail("compute.gpus: {}", fault);
    if (settings.device == DeviceChoice::gpu && cards.empty()) {
        fail("compute.device is \"gpu\", but there is no usable GPU: {}", fault);
    }
    // A GPU worker's core only copies and waits, and eight of them keep a device busy.
    const Cores cores = share.cores.empty() ? allowed_cores() : share.cores;
    const size_t chosen = cards.empty() ? std::max<size_t>(cores.size() - 1, 1)
                                        : std::clamp(cores.size() / 2, cards.size(), 8 * cards.size());
    const size_t workers = settings.workers > 0 ? static_cast<size_t>(settings.workers) : chosen;
    if (workers < cards.size()) fail("compute.workers is {}, too few for {} GPUs", workers, cards.size());
    std::vector<WorkerPlace> places = place_workers(workers, cards, cores, settings.pinning);
    const auto unpinned = [](const WorkerPlace& place) { return place.cores.empty(); };
    if (settings.pinning == Pinning::numa && std::ranges::any_of(places, unpinned)) {
        log::warning("compute.pinning is numa, but some workers have no GPU with known cores, and run on any");
    }
    return {!cards.empty(), cards.empty() ? fault : join(names, ", "), workers, std::move(places)};
}

void hand_on(const Executor::Job& job, FrameResult result) {
    const uint64_t id = result.frame_id;
    try {
        job.done(std::move(result));
    } catch (const std::exception& error) {
        log::error("the result of frame {} is lost: {}", id, error.what());
    }
}

WorkerPool::WorkerPool(Compute compute, gpu::Fallbacks& fallbacks)
    : compute_{std::move(compute)}, timers_(compute_.workers) {
    for (size_t i = 0; i < compute_.workers; ++i)
        threads_.push_back(start_thread(fmt::format("worker-{}", i), [this, i, &fallbacks] { work(i, fallbacks); }));
}

WorkerPool::~WorkerPool() {
    queue_.close();
}

double WorkerPool::longest_frame_s() const {
    double longest = 0;
    for (const BusyTimer& timer : timers_) longest = std::max(longest, timer.busy_s());
    return longest;
}

void WorkerPool::work(size_t worker, gpu::Fallbacks& fallbacks) {
    move_thread_to(compute_.places[worker]);
    Pipeline pipeline{compute_.use_gpu, fallbacks};
    const auto begin = [&](const Job& job) { pipeline.begin(job.plan, *job.frame, job.context); };
    const auto can_begin = [&](const Job& job) { return !*job.given_up && pipeline.has_room_for(*job.frame); };
    for (std::optional<Job> next;;) {
        const bool has_begun = next.has_value();
        const std::optional<Job> job = has_begun ? std::exchange(next, std::nullopt) : queue_.pop();
        if (!job) return;
        const auto analyse = [&] {
            if (!has_begun) begin(*job);
            next = queue_.pop_spare(can_begin);
            if (next) begin(*next);
            return pipeline.finish();
        };
        FrameResult result = *job->given_up && !has_begun ? FrameResult{job->frame->id, Outcome::skipped}
                                                          : timers_[worker].time(analyse);
        if (result.outcome == Outcome::analysed && !job->refused) ++analysed_again_;
        hand_on(*job, std::move(result));
        has_analysed_ = true;
    }
}

}  // namespace beambroker
