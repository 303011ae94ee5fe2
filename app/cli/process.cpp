#include "app/cli/commands.hpp"
#include "app/cli/job.hpp"
#include "app/cli/options.hpp"
#include "app/cli/process_series.hpp"
#include "broker/control/preparation.hpp"
#include "config/json_text.hpp"
#include "core/log.hpp"
#include "core/stills.hpp"
#include "core/text.hpp"
#include "input/files/inputs.hpp"

namespace beambroker::cli {
namespace {

struct ProcessOptions {
    InputOptions files;
    std::string directory;
    std::optional<std::string> grid;
    bool stills = false;
    bool results_only = false;
    bool refines_panels = false;
    bool without_mpi = false;
    bool without_stored_settings = false;
};

/// What a scan system would have said of the series, if the options say anything.
std::optional<Preparation> preparation_for(const ProcessOptions& options, const SettingsSources& sources,
                                           const SeriesHeader& header) {
    if (!options.grid && !options.stills) return std::nullopt;
    nlohmann::json request = nlohmann::json::object();
    if (options.grid) request["grid"] = with_context("--grid", [&] { return parse_json(*options.grid); });
    Preparation preparation = read_preparation({request, "process", {"grid"}}, sources);
    if (preparation.frames && preparation.frames != header.frame_count)
        fail("--grid: it has {} cells, with one frame each, but the input has {} frames", *preparation.frames,
             header.frame_count.value_or(0));
    if (!options.grid)
        preparation.adjust_header = [](SeriesHeader& own) { hold_still(own, "the frames are taken as stills"); };
    return preparation;
}

int process(SettingsSources sources, const ProcessOptions& options, const StoredStates& states) {
    const std::vector<std::string>& inputs = options.files.inputs;
    const ScanPlanPtr plan = options.files.plan();
    const Job job{options.without_mpi};
    std::optional<Rerun> rerun;
    std::optional<Preparation> preparation;
    const auto prepare = [&] {
        sources.assignments.push_back(assignment("writer.directory", options.directory));
        sources.defaults.emplace_back("jungfrau.save=photons");
        if (options.refines_panels)
            sources.assignments.insert(sources.assignments.end(),
                                       {"analysis.index.enabled=true", "analysis.index.refine_panels=true"});
        Job::Work work{.source = open_inputs(inputs, plan)};
        StoredAnalysis stored =
            options.without_stored_settings ? StoredAnalysis{} : read_stored_analysis(inputs, states);
        work.settings = rerun.emplace(sources, std::move(stored), work.source->header()).settings();
        preparation = preparation_for(options, sources, work.source->header());
        work.task = fmt::format("process {} frames from {}", work.source->frame_count(), join(inputs, " "));
        return work;
    };
    return job.run(prepare, [&](Job::Work& work, Peers& peers) {
        SeriesReport report;
        {
            // The report repeats every warning, so by default the log does not run through the progress bar.
            const log::Session session{work.settings->log_level == "debug" ? "debug" : "off"};
            ProgressBar progress{"processed", work.source->frame_count()};
            uint64_t frames_done = 0;
            const Saved saved = options.results_only ? Saved::results_only : Saved::frames_and_results;
            report = process_series(rerun.value(), preparation, *work.source, saved, peers, [&](uint64_t done) {
                progress.update(frames_done = done);
                return job.signals().wait({}) != Signals::Received::stop;
            });
            progress.finish(frames_done);
        }
        const int code = show_report(report, sources);
        if (report.results_discarded) return exit_error;
        return code == exit_ok && report.skipped > 0 ? exit_incomplete : code;
    });
}

}  // namespace

void add_process(CommandLine& line) {
    auto& options = line.keep<ProcessOptions>();
    auto& command = line.command_with_settings("process", "Send files through the pipeline, into a new master",
                                               [&] { return process(line.sources, options, line.stored_states); });
    options.files.add_to(command, command, "")->required();
    command.add_flag("--results-only", options.results_only,
                     "Link to the frames of the input masters instead of copying them");
    command.add_flag("--stills", options.stills, "Take the frames as stills, though their headers state a rotation");
    command.add_option("--grid", options.grid,
                       R"(Take the frames as a grid scan, such as '{"size": [40, 20], "step_um": 10}')");
    command.add_flag("--refine-panels", options.refines_panels,
                     "Index the stills, and write the panels' refined positions to NAME_refined.geom");
    command.add_flag("--no-mpi", options.without_mpi, Job::no_mpi_help);
    command.add_flag("--no-stored-settings", options.without_stored_settings,
                     "Start from the defaults, not from the settings that a master of this program has stored");
    command.add_option("-o,--output", options.directory, "The directory for the new files")->required();
}

}  // namespace beambroker::cli
