#include "app/bench/bench.hpp"

#include <algorithm>
#include <future>

#include <malloc.h>
#include <nlohmann/json.hpp>

#include "analysis/crystallography/index/settings.hpp"
#include "app/bench/measurements.hpp"
#include "app/bench/serving.hpp"
#include "app/simulator/crystal.hpp"
#include "app/simulator/standard_frames.hpp"
#include "core/log.hpp"
#include "gpu/fft/selector.hpp"
#include "input/files/inputs.hpp"

namespace beambroker::bench {
namespace {

/// Counts a pixel. "sparse" compresses so well that a long series fits on any disk.
double background_of(const std::string& frame) {
    const std::map<std::string, double> counts{{"sparse", 0.001}, {"light", 0.05}, {"typical", 0.5}, {"heavy", 5}};
    return counts.at(frame);
}

/// Without the masks, regions and geometry, which belong to a detector of another size.
SettingsSources for_any_detector(const Settings& settings) {
    const auto all = nlohmann::json::parse(settings.json);
    SettingsSources sources{.declarations = settings.declarations};
    for (const char* group : {"input", "compute", "writer", "publish", "log"}) {
        sources.assignments.push_back(fmt::format("{}={}", group, all.at(group).dump()));
    }
    sources.assignments.push_back("analysis.spots=" + all.at("analysis").at("spots").dump());
    return sources;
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

    Report all() {
        for (const std::string& kind : kinds_) {
            const bool served = &kind == &kinds_.front() &&
                                (wanted("serve") || wanted("writer") || wanted("latency") || wanted("pages"));
            if (wanted("engine") || served) attempt(kind, [&] { full_size(kind, served); });
        }
        plan_ = nullptr;
        if (wanted("small")) attempt("small", [&] { small(); });
        if (wanted("memory")) attempt("memory", [&] { memory(); });
        if (wanted("index")) attempt("index", [&] { index(); });
        if (wanted("chain")) attempt("chain", [&] { chain(); });
        if (wanted("saxs")) attempt("saxs", [&] { on_one_worker(measure_scattering); });
        if (wanted("slice")) attempt("slice", [&] { on_one_worker(std::bind_front(measure_slices, fft().wait())); });
        if (wanted("ncs")) attempt("ncs", [&] { on_one_worker(measure_ncs); });
        if (wanted("nufft")) attempt("nufft", [&] { on_one_worker(std::bind_front(measure_nufft, fft().wait())); });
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

    void on_one_worker(const std::function<void(const OneWorker&)>& measure) {
        Problems problems;
        gpu::Fallbacks fallbacks{problems};
        auto measured = std::async(std::launch::async, [&] {
            move_thread_to(compute_.places.front());
            measure({options_, compute_.use_gpu, fallbacks, report_});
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
                attempt("engine", [&] { measure_engine(workload, compute_, options_.seconds, report_); });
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
        const Workload workload = small_frames(options_.frames.empty() ? "typical" : options_.frames.front());
        if (wanted("engine")) measure_engine(workload, compute_, options_.seconds / 2, report_);
        Serving{workload, options_, directory_, report_}.with_writer("small");
    }

    void memory() {
        const Workload workload = small_frames("sparse");
        Serving{workload, options_, directory_, report_}.memory();
    }

    /// Its probes use the GPU, so they are waited for.
    const fft::Selector& fft() {
        if (!fft_) {
            const ComputeSettings settings = load_settings(sources_)->compute;
            fft_.emplace(settings.fft_backend, compute_.use_gpu, problems_,
                         fft::Probe{.command = {fft::probe_program(), std::to_string(settings.gpus.front())}});
            while (fft_->status().probing) std::this_thread::sleep_for(std::chrono::milliseconds{20});
        }
        return *fft_;
    }

    void index() {
        measure_indexing(options_, load_settings(sources_)->analysis.get<IndexSettings>(), compute_, fft().wait(),
                         report_);
    }

    /// From compressed stills to intensities.
    void chain() {
        const bool simulated = options_.inputs.empty();
        SettingsSources sources = simulated ? small_sources_ : sources_;
        sources.assignments.emplace_back("analysis.index.enabled=true");
        std::unique_ptr<FrameSource> source;
        if (simulated) {
            source = std::make_unique<simulator::CrystalExperiment>(simulator::CrystalOptions{.stills = true});
            sources.assignments.push_back("analysis.index.unit_cell=" +
                                          nlohmann::json(simulator::CrystalExperiment::cell.numbers()).dump());
        } else {
            source = open_inputs(options_.inputs);
        }
        FrameSet frames = FrameSet::read(simulated ? "stills" : "input", *source, options_.distinct_frames, 1);
        frames.header.goniometer.clear();
        const Workload workload = Workload::prepare(noted(std::move(frames)), sources, finders_.front(), nullptr);
        measure_chain(workload, compute_, fft(), options_.seconds, report_);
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

Report run(const SettingsSources& sources, const Options& options) {
    const SettingsPtr settings = load_settings(sources);
    const log::Session session{settings->log_level == "info" ? "warning" : settings->log_level};
    return Run{sources, options, *settings}.all();
}

}  // namespace beambroker::bench
