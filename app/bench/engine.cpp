
#include <algorithm>
#include <atomic>
#include <barrier>
#include <deque>
#include <numeric>

#include "analysis/pipeline.hpp"
#include "app/bench/timing.hpp"
#include "app/bench/workload.hpp"
#include "gpu/limits.hpp"

namespace beambroker::bench {
namespace {

constexpr double device_MB_allowed_per_worker = 300;

struct EngineMeasurement {
    uint64_t frames = 0;
    uint64_t wrong = 0;
    double seconds = 0;
    std::vector<double> step_s;  ///< of all frames together
    double device_MB = 0;

    double rate() const { return static_cast<double>(frames) / seconds; }
};

EngineMeasurement measure(const Workload& workload, const std::vector<Frame>& frames, const Compute& compute,
                          size_t workers, double seconds, gpu::Fallbacks& fallbacks, const FrameContext& context) {
    const Plan& plan = *workload.plan;
    const bool use_gpu = compute.use_gpu;
    EngineMeasurement total{.step_s = std::vector<double>(plan.time_columns.size())};
    std::mutex mutex;
    std::barrier together{static_cast<std::ptrdiff_t>(workers)};
    std::atomic<size_t> next = 0;
    in_parallel(workers, [&](size_t worker) {
        move_thread_to(compute.places[worker]);
        Pipeline pipeline{use_gpu, fallbacks};
        std::deque<size_t> begun;
        // As a worker does while frames wait.
        const auto analyse_next = [&](bool more_follow) {
            while (begun.empty() || (more_follow && pipeline.has_room_for(frames.front())))
                pipeline.begin(workload.plan, frames[begun.emplace_back(next++ % frames.size())], context);
            const size_t id = begun.front();
            begun.pop_front();
            return std::pair{id, pipeline.finish()};
        };
        for (size_t left = use_gpu ? frames.size() : 1; left > 0 || !begun.empty(); left -= std::min<size_t>(left, 1))
            analyse_next(left > 1);
        together.arrive_and_wait();
        const auto began = Clock::now();
        for (bool more = true; more || !begun.empty(); more = seconds_since(began) < seconds) {
            const auto [id, result] = analyse_next(more);
            const bool right = result.outcome == Outcome::analysed && same_results(plan, result, workload.expected[id]);
            const std::lock_guard lock{mutex};
            total.frames += 1;
            total.wrong += right ? 0 : 1;
            total.seconds = std::max(total.seconds, seconds_since(began));
            for (size_t i = 0; right && i < total.step_s.size(); ++i) {
                total.step_s[i] += std::get<float>(result.values[plan.time_columns[i]]);
            }
        }
        together.arrive_and_wait();  // freeing device memory would hold up those still being timed
        if (worker == 0 && use_gpu)
            total.device_MB =
                static_cast<double>(gpu::only_with_cuda([] { return gpu::device_memory().used_bytes; })) / 1e6;
        together.arrive_and_wait();
    });
    return total;
}

size_t workers_on_card_of(size_t worker, const Compute& compute) {
    return static_cast<size_t>(std::ranges::count(compute.places, compute.places[worker].gpu, &WorkerPlace::gpu));
}

/// To all cards at once.
double uploads_per_second(std::span<const ByteSpan> chunks, const Compute& compute, double seconds,
                          gpu::Fallbacks& fallbacks) {
    std::vector<double> rates(compute.workers);
    in_parallel(compute.workers, [&](size_t worker) {
        const WorkerPlace& place = compute.places[worker];
        if (&*std::ranges::find(compute.places, place.gpu, &WorkerPlace::gpu) != &place) return;
        move_thread_to(place);
        rates[worker] = gpu::only_with_cuda(
            [&] { return gpu::uploads_per_second(chunks, workers_on_card_of(worker, compute), seconds, fallbacks); });
    });
    return std::accumulate(rates.begin(), rates.end(), 0.0);
}

}  // namespace

void measure_engine(const char* part, const Workload& workload, const Compute& compute, const FrameContext& context,
                    double seconds, Report& report) {
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    std::vector<Frame> frames = workload.frames;
    std::vector<ByteSpan> chunks;
    for (Frame& frame : frames) {
        SharedBytes& chunk = frame.images.front().chunk;
        if (compute.use_gpu) chunk = gpu::only_with_cuda([&] { return gpu::pinned_copy(chunk.view); });
        // The daemon's workers get these from the thread that has checked the framing.
        frame.images.front().found_offsets = find_block_offsets(chunk.view, frame.images.front().format());
        chunks.push_back(chunk.view);
    }
    const EngineMeasurement alone = measure(workload, frames, compute, 1, seconds / 4, fallbacks, context);
    const EngineMeasurement all = measure(workload, frames, compute, compute.workers, seconds, fallbacks, context);
    report.checked_results += alone.frames + all.frames;
    report.wrong_results += alone.wrong + all.wrong;

    Row row = workload.row(part, "all workers", all.rate(), "frames/s");
    row.details = {{"frames", all.frames}, {"one_worker_frames_per_s", alone.rate()}};
    for (size_t i = 0; i < alone.step_s.size(); ++i) {
        row.stage_time_ms.emplace_back(workload.plan->step_name(i),
                                       1e3 * alone.step_s[i] / static_cast<double>(alone.frames));
    }
    if (compute.use_gpu) {
        row.limit = uploads_per_second(chunks, compute, seconds / 4, fallbacks);
        row.limit_name = "the upload alone";
    }
    report.rows.push_back(std::move(row));

    // By difference, which leaves out the context and the tables that the workers share.
    if (const size_t sharing = workers_on_card_of(0, compute); compute.use_gpu && sharing > 1) {
        const double each_MB = (all.device_MB - alone.device_MB) / static_cast<double>(sharing - 1);
        Row memory = workload.row(part, "GPU memory per worker", each_MB, "MB");
        memory.limit = device_MB_allowed_per_worker;
        memory.limit_name = "allowed";
        memory.details = {{"whole_card_MB", all.device_MB}};
        report.rows.push_back(std::move(memory));
    }
    report.count_fallbacks(fallbacks);
}

}  // namespace beambroker::bench
