#include "broker/workers.hpp"

#include <algorithm>

#include <sched.h>

#include "analysis/pipeline.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/task_thread.hpp"

namespace beambroker {
namespace {

/// Those that this process may run on, which under a batch system or in a container are fewer than the machine has.
int usable_cores() {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
    return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

Compute Compute::choose(const ComputeSettings& settings) {
    const gpu::DeviceInfo found =
        settings.device == DeviceChoice::cpu ? gpu::DeviceInfo{false, "compute.device is cpu"} : gpu::find_device();
    if (settings.device == DeviceChoice::gpu && !found.usable) {
        fail("compute.device is \"gpu\", but there is no usable GPU: {}", found.description);
    }
    // A GPU worker's core only copies and waits, and eight of them keep the device busy.
    const int chosen = found.usable ? std::clamp(usable_cores() / 2, 1, 8) : std::max(usable_cores() - 1, 1);
    return {found.usable, found.description, static_cast<size_t>(settings.workers > 0 ? settings.workers : chosen)};
}

WorkerPool::WorkerPool(Compute compute, size_t queue_bytes, gpu::Fallbacks& fallbacks)
    : compute_{std::move(compute)}, queue_{queue_bytes} {
    for (size_t i = 0; i < compute_.workers; ++i) {
        threads_.push_back(start_thread(fmt::format("worker-{}", i), [this, &fallbacks] { work(fallbacks); }));
    }
}

WorkerPool::~WorkerPool() {
    queue_.close();
}

bool WorkerPool::try_submit(Job job) {
    const size_t bytes = job.frame->footprint();
    return queue_.try_push(std::move(job), bytes);
}

bool WorkerPool::behind() const {
    const QueueFill now = queue_.fill();
    return now.bytes > now.capacity_bytes / 2;
}

void WorkerPool::work(gpu::Fallbacks& fallbacks) {
    Pipeline pipeline{compute_.use_gpu, fallbacks};
    while (const auto job = queue_.pop()) {
        FrameResult result = skipping_ || *job->given_up ? FrameResult{job->frame->id, Outcome::skipped}
                                                         : pipeline.analyse(job->plan, *job->frame, job->accumulator);
        if (result.outcome == Outcome::analysed) ++frames_analysed_;
        try {
            job->done(std::move(result));
        } catch (const std::exception& error) {
            log::error("the result of frame {} is lost: {}", job->frame->id, error.what());
        }
    }
}

}  // namespace beambroker
