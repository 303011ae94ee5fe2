#include "app/bench/bench.hpp"

#include <algorithm>
#include <future>

#include <malloc.h>
#include <nlohmann/json.hpp>

#include "app/bench/serving.hpp"
#include "app/bench/workload.hpp"
#include "app/simulator/raw_modules.hpp"
#include "app/simulator/standard_frames.hpp"
#include "core/log.hpp"
#include "input/files/inputs.hpp"

namespace beambroker::bench {
namespace {

/// Counts a pixel. "sparse" compresses so well that a long series fits on any disk.
double background_of(const std::string& frame) {
    const std::map<std::string, double> counts{{"sparse", 0.001}, {"light", 0.05}, {"typical", 0.5}, {"heavy", 5}};
    return counts.at(frame);
}

class Run {
public:
    Run(const SettingsSources& sources, const Options& options, const Settings& settings)
        : sources_{sources},
          small_sources_{for_any_detector(settings)},
          options_{options},
          compute_{Compute::choose(settings.compute)},
          directory_{options.directory.value_or(settings.writer.directory)},
          kinds_{options.frames},
          finders_{options.finders},
          report_{compute_.use_gpu ? compute_.device : fmt::format("CPU ({})", compute_.device), compute_.workers} {
        if (!options.directory && !name_taken(directory_)) directory_ = ".";
        if (!options.inputs.empty()) kinds_.emplace_back("input");
        if (kinds_.empty()) kinds_.emplace_back("typical");
        if (finders_.empty()) finders_.emplace_back();
    }

    Report all(const std::vector<Part>& further) {
        for (const std::string& kind : kinds_) {
            const bool served = &kind == &kinds_.front() && kind != "raw" &&
                                (wanted("serve") || wanted("writer") || wanted("latency") || wanted("pages"));
            if (wanted("engine") || served) attempt(kind, [&] { full_size(kind, served); });
        }
        plan_ = nullptr;
        if (wanted("small")) attempt("small", [&] { small(); });
        if (wanted("memory")) attempt("memory", [&] { memory(); });
        for (const Part& part : further) {
            if (wanted(part.name)) attempt(part.name, [&] { on_one_worker(part); });
        }
        std::ranges::stable_partition(report_.rows, [](const Row& row) { return row.part == "engine"; });
        return report_;
    }

private:
    bool wanted(const std::string& part) const {
        return options_.parts.empty() || std::ranges::count(options_.parts, part) > 0;
    }

    void attempt(const std::string& what, const std::function<void()>& work) {
        const auto began = Clock::now();
        try {
            work();
        } catch (const std::exception& error) {
            report_.failures.push_back(fmt::format("{}: {}", what, error.what()));
            if (compute_.use_gpu) gpu::discharge_error();
        }
        malloc_trim(0);  // or the next measurement would count this one's memory
        log::debug("{} took {:.1f} s", what, seconds_since(began));
    }

    void on_one_worker(const Part& part) {
        Problems problems;
        gpu::Fallbacks fallbacks{problems};
        auto measured = std::async(std::launch::async, [&] {
            if (part.is_pinned) move_thread_to(compute_.places.front());
            part.measure({options_, sources_, compute_, std::bind_front(&Run::fft, this), fallbacks, report_});
        });
        measured.wait();
        report_.count_fallbacks(fallbacks);
        measured.get();
    }

    FrameSet noted(FrameSet frames) {
        report_.frames.push_back(frames.facts());
        return frames;
    }

    FrameSet simulate(const std::string& name, const std::string& detector, const std::string& kind) {
        if (kind == "raw") {
            const std::string modules = detector.starts_with("JF") ? detector : "JF" + detector;
            simulator::RawModules words{std::make_shared<simulator::StandardFrames>(modules, background_of("typical"),
                                                                                    options_.distinct_frames)};
            return noted(FrameSet::read(name, words, options_.distinct_frames, allowed_cores().size()));
        }
        simulator::StandardFrames source{detector, background_of(kind), options_.distinct_frames};
        return noted(FrameSet::read(name, source, options_.distinct_frames, allowed_cores().size()));
    }

    /// Every finder goes through the engine, and the first one through the daemon too.
    void full_size(const std::string& kind, bool served) {
        const FrameSet frames =
            kind == "input" ? noted(FrameSet::read(kind, *open_inputs(options_.inputs), options_.distinct_frames, 1))
                            : simulate(kind, options_.detector, kind);
        for (const std::string& finder : finders_) {
            const Workload workload = Workload::prepare(frames, sources_, finder, plan_);
            plan_ = workload.plan;
            if (wanted("engine"))
                attempt("engine", [&] { measure_engine("engine", workload, compute_, {}, options_.seconds, report_); });
            if (std::exchange(served, false)) serve(workload);
            if (!wanted("engine")) return;
        }
    }

    void serve(const Workload& workload) {
        Serving serving{workload, options_, directory_, report_};
        for (const size_t connections : {size_t{1}, serving.many_connections()}) {
            if (wanted("serve")) attempt("serve", [&] { serving.without_writer("serve", connections); });
        }
        if (wanted("writer")) attempt("writer", [&] { serving.with_writer("writer"); });
        if (wanted("latency")) attempt("latency", [&] { serving.latency(); });
        if (wanted("pages")) attempt("pages", [&] { serving.pages(); });
    }

    Workload small_frames(const std::string& kind) {
        return Workload::prepare(simulate("small " + kind, "1M", kind), small_sources_, finders_.front(), nullptr);
    }

    void small() {
        const Workload workload = small_frames(
            options_.frames.empty() || options_.frames.front() == "raw" ? "typical" : options_.frames.front());
        if (wanted("engine")) measure_engine("engine", workload, compute_, {}, options_.seconds / 2, report_);
        Serving{workload, options_, directory_, report_}.with_writer("small");
    }

    void memory() {
        const Workload workload = small_frames("sparse");
        Serving{workload, options_, directory_, report_}.memory();
    }

    const fft::Selector& fft() {
        if (!fft_) {
            const ComputeSettings settings = load_settings(sources_)->compute;
            fft_.emplace(settings.fft_backend, compute_.use_gpu, problems_,
                         fft::Probe{.command = {fft::probe_program(), std::to_string(settings.gpus.front())}});
            while (fft_->status().probing) std::this_thread::sleep_for(std::chrono::milliseconds{20});
        }
        return *fft_;
    }

    const SettingsSources& sources_;
    SettingsSources small_sources_;
    const Options& options_;
    Compute compute_;
    Path directory_;
    std::vector<std::string> kinds_;
    std::vector<std::string> finders_;
    Report report_;
    PlanPtr plan_;
    Problems problems_;
    std::optional<fft::Selector> fft_;
};

}  // namespace

SettingsSources for_any_detector(const Settings& settings) {
    const auto all = nlohmann::json::parse(settings.json);
    SettingsSources sources{.declarations = settings.declarations};
    for (const char* group : {"input", "compute", "writer", "publish", "log"}) {
        sources.assignments.push_back(fmt::format("{}={}", group, all.at(group).dump()));
    }
    sources.assignments.push_back("analysis.spots=" + all.at("analysis").at("spots").dump());
    return sources;
}

Report run(const SettingsSources& sources, const Options& options, const std::vector<Part>& further) {
    const SettingsPtr settings = load_settings(sources);
    const log::Session session{settings->log_level == "info" ? "warning" : settings->log_level};
    return Run{sources, options, *settings}.all(further);
}

}  // namespace beambroker::bench
