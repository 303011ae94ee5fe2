#include "broker/executor/worker_pool.hpp"

#include <algorithm>

#include "analysis/pipeline.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/task_thread.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

constexpr size_t most_plan_bytes = 400'000'000;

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

WorkerPool::WorkerPool(Compute compute, size_t queue_bytes, gpu::Fallbacks& fallbacks)
    : compute_{std::move(compute)},
      plans_{queue_bytes == bounded_elsewhere ? queue_bytes : std::min(queue_bytes / 2, most_plan_bytes)},
      queue_{queue_bytes} {
    for (size_t i = 0; i < compute_.workers; ++i) {
        threads_.push_back(
            start_thread(fmt::format("worker-{}", i), [this, i, &fallbacks] { work(compute_.places[i], fallbacks); }));
    }
}

WorkerPool::~WorkerPool() {
    queue_.close();
}

bool WorkerPool::try_submit(Job job) {
    const size_t bytes = job.frame->footprint();
    QueuedPlans::Place plan = plans_.enter(job.plan);
    return queue_.try_push({std::move(job), std::move(plan)}, bytes);
}

bool WorkerPool::behind() const {
    const QueueFill now = queue_.fill();
    return now.bytes > now.capacity_bytes / 2;
}

void WorkerPool::work(const WorkerPlace& place, gpu::Fallbacks& fallbacks) {
    move_thread_to(place);
    Pipeline pipeline{compute_.use_gpu, fallbacks};
    while (const auto queued = queue_.pop()) {
        const Job& job = queued->job;
        const bool skipped = skipping_ || *job.given_up || (queued->plan && queued->plan->crowded_out);
        FrameResult result = skipped ? FrameResult{job.frame->id, Outcome::skipped}
                                     : pipeline.analyse(job.plan, *job.frame, job.context);
        if (result.outcome == Outcome::analysed) ++frames_analysed_;
        hand_on(job, std::move(result));
    }
}

}  // namespace beambroker
