#include "app/cli/commands.hpp"
#include "app/cli/job.hpp"
#include "app/cli/rerun.hpp"
#include "app/cli/terminal.hpp"
#include "broker/cluster/frame_scheduler.hpp"
#include "broker/series/broker.hpp"
#include "config/overrides.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "input/files/inputs.hpp"

namespace beambroker::cli {
namespace {

constexpr std::chrono::milliseconds poll_interval{50};

uint64_t frames_done(const BrokerStatus& status) {
    if (!status.last && status.unfinished.empty()) return 0;
    const SeriesReport& report = (status.last ? *status.last : status.unfinished.front()).report;
    uint64_t done = report.analysed + report.skipped;
    for (const Range& range : report.unusable) done += range.last - range.first + 1;
    return done;
}

SeriesReport process_series(const Rerun& rerun, FrameSource& source, const Signals& signals, ranks::Leader* leader) {
    const SettingsPtr& settings = rerun.settings();
    if (const auto frame = rerun.first_change(); frame && leader != nullptr) {
        fail(
            "the stored settings change at frame {}, which only a single process follows; run one, or give "
            "--no-stored-settings",
            *frame);
    }
    // The daemon would save the frames and withhold the results. Here nothing is lost by stopping at once.
    if (const auto reason = misfit(*settings, source.header().width, source.header().height)) throw Error{*reason};
    Broker broker{settings, Mode::offline, Broker::FftProbe::as_needed,
                  leader != nullptr ? leader->for_broker() : OtherRanks{}};
    for (Preparation none; const TechniquePtr& technique : techniques_of(*settings).all())
        technique->prepare(none, *settings, broker);
    ProgressBar progress{"processed", source.frame_count()};
    bool interrupted = false;
    const auto attend = [&] {
        progress.update(frames_done(broker.status()));
        if (leader != nullptr) leader->tick({.skip_analysis = interrupted});
        const bool rank_wants_stop = leader != nullptr && leader->any(&ranks::State::wants_stop);
        if (signals.wait({}) != Signals::Received::stop && !rank_wants_stop) return;
        interrupted = true;
        broker.workers().skip_the_rest();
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

}  // namespace

int process(SettingsSources sources, const std::vector<std::string>& inputs, const ScanPlanPtr& plan,
            const std::string& directory, bool without_mpi, bool without_stored_settings) {
    const Job job{without_mpi};
    std::optional<Rerun> rerun;
    const auto prepare = [&] {
        sources.assignments.push_back(assignment("writer.directory", directory));
        Job::Work work{.source = open_inputs(inputs, plan)};
        work.settings = rerun
                            .emplace(sources, without_stored_settings ? StoredAnalysis{} : read_stored_analysis(inputs),
                                     work.source->header())
                            .settings();
        work.task = fmt::format("process {} frames from {}", work.source->frame_count(), join(inputs, " "));
        return work;
    };
    return job.run(prepare, [&](Job::Work& work, ranks::Leader* leader) {
        SeriesReport report;
        {
            // The report repeats every warning, so by default the log does not run through the progress bar.
            const log::Session session{work.settings->log_level == "debug" ? "debug" : "off"};
            report = process_series(rerun.value(), *work.source, job.signals(), leader);
        }
        const int code = show_report(report, sources);
        if (report.results_discarded) return exit_error;
        return code == exit_ok && report.skipped > 0 ? exit_incomplete : code;
    });
}

}  // namespace beambroker::cli
