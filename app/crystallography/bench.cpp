#include <atomic>

#include "analysis/crystallography/index/settings.hpp"
#include "app/bench/timing.hpp"
#include "app/bench/workload.hpp"
#include "app/cli/command_line.hpp"
#include "app/crystallography/crystal.hpp"
#include "app/crystallography/spot_file.hpp"
#include "app/crystallography/tools.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "input/files/inputs.hpp"

namespace beambroker::indexing {
namespace {

constexpr double least_counts_of_a_spot = 20;

std::vector<SpotFile> lists_for(const bench::Options& options) {
    std::vector<SpotFile> lists;
    for (const std::string& path : options.lists) {
        if (!lists.emplace_back(read_spot_file(path)).cell) fail("{} is not a list of vectors with their cell", path);
    }
    if (!lists.empty()) return lists;
    const simulator::CrystalExperiment source{{.stills = true}};
    const Experiment experiment{source.header().geometry};
    for (uint64_t id = 0; id < options.distinct_frames; ++id) {
        SpotFile& list = lists.emplace_back(SpotFile{simulator::CrystalExperiment::cell});
        for (const auto& [hkl, spot] : source.reflections(id)) {
            if (spot.counts < least_counts_of_a_spot) continue;
            list.vectors.push_back(experiment.vector_of({{spot.x_px + 0.5, spot.y_px + 0.5}}));
        }
    }
    return lists;
}

/// The transforms of two libraries round differently, so a lattice may come out on other axes, and a hair apart.
bool agree(const Answer& one, const Answer& other) {
    if (one.status != other.status || one.lattices.empty()) return one.status == other.status;
    const Solution& a = one.lattices.front();
    const Solution& b = other.lattices.front();
    return a.bravais == b.bravais && std::abs(a.basis.lattice.volume() / b.basis.lattice.volume() - 1) < 0.005 &&
           std::abs(1.0 * a.spots / b.spots - 1) < 0.02;
}

class IndexingMeasurement {
public:
    IndexingMeasurement(const std::vector<SpotFile>& lists, IndexSettings settings, bool cell_given)
        : lists_{lists}, settings_{std::move(settings)}, cell_given_{cell_given}, expected_(lists.size()) {
        settings_.centering.reset();
        const size_t threads = std::min(allowed_cores().size(), lists.size());
        in_parallel(threads, [&](size_t thread) {
            const auto search = make_cpu_search();
            for (size_t id = thread; id < lists.size(); id += threads) expected_[id] = index(id, *search);
        });
    }

    double rate(const Compute& compute, size_t workers, FftBackend fft, double seconds, bench::Report& report) const {
        Problems problems;
        gpu::Fallbacks fallbacks{problems};
        std::vector<std::unique_ptr<Search>> searches(workers);
        in_parallel(workers, [&](size_t worker) {
            move_thread_to(compute.places[worker]);
            searches[worker] = compute.use_gpu ? gpu::only_with_cuda([&] { return make_gpu_search(fallbacks, fft); })
                                               : make_cpu_search();
            for (size_t id = 0; id < (compute.use_gpu ? lists_.size() : 0); ++id) index(id, *searches[worker]);
        });
        std::atomic<size_t> next = 0;
        std::atomic<size_t> wrong = 0;
        const auto began = Clock::now();
        in_parallel(workers, [&](size_t worker) {
            move_thread_to(compute.places[worker]);
            for (bool more = true; more; more = seconds_since(began) < seconds) {
                const size_t id = next++ % lists_.size();
                if (!agree(index(id, *searches[worker]), expected_[id])) ++wrong;
            }
        });
        const double rate = static_cast<double>(next) / seconds_since(began);
        report.checked_results += next;
        report.wrong_results += wrong;
        report.count_fallbacks(fallbacks);
        return rate;
    }

    double indexed_share() const {
        const auto indexed = std::ranges::count(expected_, Status::indexed, &Answer::status);
        return static_cast<double>(indexed) / static_cast<double>(expected_.size());
    }

private:
    Answer index(size_t id, Search& search) const {
        IndexSettings settings = settings_;
        settings.unit_cell = cell_given_ ? lists_[id].cell : std::nullopt;
        return Indexer{settings, search}.first_lattice(lists_[id].vectors);
    }

    const std::vector<SpotFile>& lists_;
    IndexSettings settings_;
    bool cell_given_;
    std::vector<Answer> expected_;
};

/// Spot lists a second, each to its first refined lattice, with the cell given and without. Without `options.lists`
/// they are simulated.
void measure_indexing(const bench::Context& context) {
    const auto& [options, sources, compute, selector, fallbacks, report] = context;
    const IndexSettings settings = load_settings(sources)->analysis.get<IndexSettings>();
    const FftBackend fft = selector().wait();
    const std::vector<SpotFile> lists = lists_for(options);
    for (const bool cell_given : {true, false}) {
        const IndexingMeasurement measurement{lists, settings, cell_given};
        const double alone = measurement.rate(compute, 1, fft, options.seconds / 4, report);
        report.rows.push_back(
            {.part = "index",
             .name = cell_given ? "known cell" : "unknown cell",
             .frame = options.lists.empty() ? "simulated" : "input",
             .finder = "spot lists",
             .figure = measurement.rate(compute, compute.workers, fft, options.seconds, report),
             .unit = "lists/s",
             .details = {{"one_worker_lists_per_s", alone}, {"indexed_share", measurement.indexed_share()}}});
    }
}

/// From compressed stills to intensities.
void measure_chain(const bench::Context& context) {
    const bench::Options& options = context.options;
    const bool simulated = options.inputs.empty();
    SettingsSources sources = simulated ? bench::for_any_detector(*load_settings(context.sources)) : context.sources;
    sources.assignments.emplace_back("analysis.index.enabled=true");
    if (simulated)
        sources.assignments.push_back("analysis.index.unit_cell=" + dump(simulator::CrystalExperiment::cell.numbers()));
    const std::unique_ptr<FrameSource> source =
        simulated ? std::make_unique<simulator::CrystalExperiment>(simulator::CrystalOptions{.stills = true})
                  : open_inputs(options.inputs);
    auto frames = bench::FrameSet::read(simulated ? "stills" : "input", *source, options.distinct_frames, 1);
    frames.header.goniometer.clear();
    context.report.frames.push_back(frames.facts());
    const auto workload = bench::Workload::prepare(std::move(frames), sources,
                                                   options.finders.empty() ? "" : options.finders.front(), nullptr);
    const size_t first = context.report.rows.size();
    measure_engine("chain", workload, context.compute, {.fft = &context.fft()}, options.seconds, context.report);
    double indexed = 0;
    double reflections = 0;
    for (const FrameResult& result : workload.expected) {
        indexed += result.crystals.empty() ? 0 : 1;
        reflections += static_cast<double>(result.reflections.size());
    }
    const auto count = static_cast<double>(workload.expected.size());
    bench::Numbers& details = context.report.rows[first].details;
    details.insert(details.end(), {{"indexed_share", indexed / count}, {"reflections_per_frame", reflections / count}});
}

}  // namespace

void add_benchmarks(cli::CommandLine& line) {
    line.benchmarks.insert(line.benchmarks.end(), {{"index", measure_indexing}, {"chain", measure_chain}});
}

}  // namespace beambroker::indexing
