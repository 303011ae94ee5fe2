#include "app/cli/commands.hpp"
#include "app/cli/job.hpp"
#include "app/cli/options.hpp"
#include "app/cli/rerun.hpp"
#include "broker/cluster/frame_scheduler.hpp"
#include "broker/series/broker.hpp"
#include "config/overrides.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "input/files/inputs.hpp"

namespace beambroker::cli {
namespace {

struct ProcessOptions {
    InputOptions files;
    std::string directory;
    bool without_mpi = false;
    bool without_stored_settings = false;
};

constexpr std::chrono::milliseconds poll_interval{50};

uint64_t frames_done(const BrokerStatus& status) {
    if (!status.last && status.unfinished.empty()) return 0;
    const SeriesReport& report = (status.last ? *status.last : status.unfinished.front()).report;
    uint64_t done = report.analysed + report.skipped;
    for (const Range& range : report.unusable) done += range.last - range.first + 1;
    return done;
}

SeriesReport process_series(const Rerun& rerun, FrameSource& source, const Signals& signals, Peers& peers) {
    const SettingsPtr& settings = rerun.settings();
    auto* leader = dynamic_cast<ranks::Leader*>(&peers);
    if (const auto frame = rerun.first_change(); frame && leader != nullptr) {
        fail(
            "the stored settings change at frame {}, which only a single process follows; run one, or give "
            "--no-stored-settings",
            *frame);
    }
    // The daemon would save the frames and withhold the results. Here nothing is lost by stopping at once.
    if (const auto reason = misfit(*settings, source.header().width, source.header().height)) throw Error{*reason};
    Broker broker{settings, {}, peers.for_broker()};
    broker.check({.request_json = "{}"}, settings);
    ProgressBar progress{"processed", source.frame_count()};
    bool interrupted = false;
    const auto attend = [&] {
        progress.update(frames_done(broker.status()));
        peers.tick({.skip_analysis = interrupted});
        if (signals.wait({}) != Signals::Received::stop && !peers.any(&ranks::State::wants_stop)) return;
        interrupted = true;
        broker.analysis().skip_the_rest();
    };

    rerun.start(broker, source.header());
    if (leader != nullptr) {
        for (ranks::FrameScheduler scheduler{*leader, broker, source}; scheduler.schedule_for(poll_interval);
             attend()) {
            if (interrupted) scheduler.stop();
        }
    } else {
        for (uint64_t id = 0; id < source.frame_count() && !interrupted; attend()) {
            if (!broker.wait_for_room(poll_interval)) continue;
            rerun.reach(broker, id);
            broker.add_frame(read_and_charge(source, id++, broker.budget()));
        }
    }
    broker.close_all();
    while (!broker.wait_until_idle(poll_interval)) attend();

    const BrokerStatus status = broker.status();
    progress.finish(frames_done(status));
    if (!status.last) fail("the series ended without a verdict");
    return status.last->report;
}

int process(SettingsSources sources, const ProcessOptions& options, const StoredStates& states) {
    const std::vector<std::string>& inputs = options.files.inputs;
    const ScanPlanPtr plan = options.files.plan();
    const Job job{options.without_mpi};
    std::optional<Rerun> rerun;
    const auto prepare = [&] {
        sources.assignments.push_back(assignment("writer.directory", options.directory));
        Job::Work work{.source = open_inputs(inputs, plan)};
        StoredAnalysis stored =
            options.without_stored_settings ? StoredAnalysis{} : read_stored_analysis(inputs, states);
        work.settings = rerun.emplace(sources, std::move(stored), work.source->header()).settings();
        work.task = fmt::format("process {} frames from {}", work.source->frame_count(), join(inputs, " "));
        return work;
    };
    return job.run(prepare, [&](Job::Work& work, Peers& peers) {
        SeriesReport report;
        {
            // The report repeats every warning, so by default the log does not run through the progress bar.
            const log::Session session{work.settings->log_level == "debug" ? "debug" : "off"};
            report = process_series(rerun.value(), *work.source, job.signals(), peers);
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
    command.add_flag("--no-mpi", options.without_mpi, Job::no_mpi_help);
    command.add_flag("--no-stored-settings", options.without_stored_settings,
                     "Start from the defaults, not from the settings that a master of this program has stored");
    command.add_option("-o,--output", options.directory, "The directory for the new files")->required();
}

}  // namespace beambroker::cli
