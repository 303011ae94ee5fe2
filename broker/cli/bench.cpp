#include <atomic>
#include <future>
#include <latch>

#include <nlohmann/json.hpp>

#include "analysis/pipeline.hpp"
#include "broker/cli/commands.hpp"
#include "broker/cli/terminal.hpp"
#include "broker/control/report_json.hpp"
#include "broker/simulator/standard_frames.hpp"
#include "broker/workers.hpp"
#include "config/overrides.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"

namespace beambroker::cli {
namespace {

double background_of(const std::string& frame) {
    if (frame == "light") return 0.05;
    return frame == "heavy" ? 5 : 0.5;
}

/// Runs `work(i)` on a thread for each i, and passes on the first exception.
template <class Work>
void in_parallel(size_t threads, const Work& work) {
    std::vector<std::future<void>> running;
    running.reserve(threads);
    for (size_t i = 0; i < threads; ++i) running.push_back(std::async(std::launch::async, work, i));
    for (auto& thread : running) thread.get();
}

/// Frames, and what the CPU engines make of each.
struct Workload {
    PlanPtr plan;
    std::vector<Frame> frames;
    std::vector<FrameResult> expected;
};

Workload prepare(const SettingsPtr& settings, const BenchOptions& options, gpu::Fallbacks& fallbacks) {
    simulator::StandardFrames source{background_of(options.frame), options.distinct_frames};
    SeriesHeader header = source.header();
    apply_overrides(*settings, header);
    Workload workload{make_plan(settings, header), std::vector<Frame>(options.distinct_frames),
                      std::vector<FrameResult>(options.distinct_frames)};
    if (!workload.plan->warnings.empty()) fail("{}", workload.plan->warnings.front());
    std::atomic<size_t> next = 0;
    in_parallel(std::clamp<size_t>(std::thread::hardware_concurrency(), 1, 8), [&](size_t /*thread*/) {
        Pipeline on_cpu{false, fallbacks};
        for (size_t id = next++; id < workload.frames.size(); id = next++) {
            workload.frames[id] = source.read_or_flag(id);
            workload.expected[id] = on_cpu.analyse(workload.plan, workload.frames[id]);
        }
    });
    return workload;
}

struct Measurement {
    uint64_t frames = 0;
    uint64_t wrong = 0;
    double seconds = 0;
    std::vector<double> step_ms;  ///< the mean of each, as one worker sees it
};

/// Each worker does what one of the daemon's does, on frames in ordinary memory, and every result is checked.
Measurement measure(const Workload& workload, bool use_gpu, size_t workers, double seconds, gpu::Fallbacks& fallbacks) {
    const Plan& plan = *workload.plan;
    Measurement total{.step_ms = std::vector<double>(plan.time_columns.size())};
    std::mutex mutex;
    std::latch warmed_up{static_cast<std::ptrdiff_t>(workers)};
    std::latch finished{static_cast<std::ptrdiff_t>(workers)};
    std::atomic<size_t> next = 0;
    in_parallel(workers, [&](size_t /*worker*/) {
        Pipeline pipeline{use_gpu, fallbacks};
        pipeline.analyse(workload.plan, workload.frames.front());
        warmed_up.arrive_and_wait();
        for (const auto began = Clock::now(); seconds_since(began) < seconds;) {
            const size_t id = next++ % workload.frames.size();
            const FrameResult result = pipeline.analyse(workload.plan, workload.frames[id]);
            const bool right =
                result.outcome == Outcome::analysed && same_findings(plan, result, workload.expected[id]);
            const std::lock_guard lock{mutex};
            total.frames += 1;
            total.wrong += right ? 0 : 1;
            total.seconds = std::max(total.seconds, seconds_since(began));
            for (size_t i = 0; right && i < total.step_ms.size(); ++i) {
                total.step_ms[i] += 1e3 * std::get<float>(result.values[plan.time_columns[i]]);
            }
        }
        finished.arrive_and_wait();  // freeing device memory would hold up those still being timed
    });
    for (double& time : total.step_ms) time /= static_cast<double>(total.frames);
    return total;
}

Json summarise(const Workload& workload, const Compute& compute, const Measurement& all, const Measurement& alone) {
    double compressed_bytes = 0;
    for (const Frame& frame : workload.frames)
        compressed_bytes += static_cast<double>(frame.images.front().chunk.size());
    compressed_bytes /= static_cast<double>(workload.frames.size());
    const auto decoded_bytes = static_cast<double>(workload.frames.front().images.front().format().decoded_bytes);

    Json summary{{"device", compute.use_gpu ? compute.device : "CPU"},
                 {"workers", compute.workers},
                 {"compressed_MB", compressed_bytes / 1e6},
                 {"compression_ratio", decoded_bytes / compressed_bytes},
                 {"frames", all.frames},
                 {"frames_per_s", static_cast<double>(all.frames) / all.seconds},
                 {"one_worker_frames_per_s", static_cast<double>(alone.frames) / alone.seconds},
                 {"wrong_results", all.wrong + alone.wrong}};
    for (size_t i = 0; i < alone.step_ms.size(); ++i)
        summary["one_worker_stage_time_ms"][workload.plan->step_name(i)] = alone.step_ms[i];
    return summary;
}

std::string table(const Json& summary) {
    const auto number = [&](const char* key) { return summary.at(key).get<double>(); };
    std::vector<std::string> times;
    for (const auto& [step, time] : summary.at("one_worker_stage_time_ms").items()) {
        times.push_back(fmt::format("{} {:.3g} ms", step, time.get<double>()));
    }
    return fmt::format(
        "device      {}\n"
        "frame       {}: 4148 x 4362 uint16, {:.2f} MB compressed, ratio {:.1f}\n"
        "engine      {:.0f} frames/s, workers: {}\n"
        "one worker  {:.0f} frames/s: {}\n"
        "checked     {} results differ from the CPU engines'; {} fallbacks\n",
        summary.at("device").get<std::string>(), summary.at("frame").get<std::string>(), number("compressed_MB"),
        number("compression_ratio"), number("frames_per_s"), number("workers"), number("one_worker_frames_per_s"),
        join(times, ", "), number("wrong_results"), number("fallbacks"));
}

}  // namespace

int bench(const SettingsSources& sources, const BenchOptions& options) {
    const SettingsPtr settings = load_settings(sources);
    const log::Session session{settings->log_level};
    const Compute compute = Compute::choose(settings->compute);
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    const Workload workload = prepare(settings, options, fallbacks);
    const Measurement alone = measure(workload, compute.use_gpu, 1, options.seconds / 3, fallbacks);
    const Measurement all = measure(workload, compute.use_gpu, compute.workers, options.seconds, fallbacks);

    Json summary = summarise(workload, compute, all, alone);
    summary["frame"] = options.frame;
    uint64_t fallback_count = 0;
    for (const gpu::Fallback fallback : gpu::all_fallbacks) fallback_count += fallbacks.count(fallback);
    summary["fallbacks"] = fallback_count;
    show(stdout, options.json ? dump(summary, 2) + '\n' : table(summary));
    return all.wrong + alone.wrong == 0 ? exit_ok : exit_error;
}

}  // namespace beambroker::cli
