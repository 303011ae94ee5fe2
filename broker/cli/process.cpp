#include "broker/broker.hpp"
#include "broker/cli/commands.hpp"
#include "broker/cli/signals.hpp"
#include "broker/cli/terminal.hpp"
#include "broker/sources/inputs.hpp"
#include "config/overrides.hpp"
#include "core/error.hpp"
#include "core/log.hpp"

namespace beambroker::cli {
namespace {

constexpr std::chrono::milliseconds poll_interval{50};

/// Frames from files have no message, so their chunks are what is paid for.
void charge(ByteBudget& budget, Frame& frame) {
    for (EncodedImage& image : frame.images) {
        image.chunk = budget.charge(image.chunk, image.chunk.size() + Frame::bookkeeping_bytes);
    }
}

uint64_t frames_done(const BrokerStatus& status) {
    if (!status.last && status.unfinished.empty()) return 0;
    const SeriesReport& report = (status.last ? *status.last : status.unfinished.front()).report;
    uint64_t done = report.analysed + report.skipped;
    for (const Range& range : report.unusable) done += range.last - range.first + 1;
    return done;
}

SeriesReport run(const SettingsPtr& settings, FrameSource& source, const Signals& signals) {
    // The daemon would save the frames and withhold the results. Here nothing is lost by stopping at once.
    if (const auto reason = misfit(*settings, source.header().width, source.header().height)) throw Error{*reason};
    if (const saxs::Settings& saxs = settings->analysis.saxs; saxs.enabled && saxs.buffer) {
        saxs::Buffers{}.require(*saxs.buffer, settings->writer.directory);
    }
    Broker broker{settings, Broker::Mode::offline};
    ProgressBar progress{"processed", source.frame_count()};
    bool interrupted = false;
    const auto attend = [&] {
        progress.update(frames_done(broker.status()));
        if (signals.wait({}) != Signals::Received::stop) return;
        interrupted = true;
        broker.workers().skip_the_rest();
    };

    broker.start_series(source.header());
    for (uint64_t id = 0; id < source.frame_count() && !interrupted; attend()) {
        if (!broker.wait_for_room(poll_interval)) continue;
        Frame frame = source.read_or_flag(id++);
        charge(broker.budget(), frame);
        broker.add_frame(std::move(frame));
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
            const std::string& directory) {
    const Signals signals;
    sources.assignments.push_back(assignment("writer.directory", directory));
    const SettingsPtr settings = load_settings(sources);
    SeriesReport report;
    {
        // The report repeats every warning, so by default the log does not run through the progress bar.
        const log::Session session{settings->log_level == "debug" ? "debug" : "off"};
        report = run(settings, *open_inputs(inputs, plan), signals);
    }
    const int code = show_report(report);
    return code == exit_ok && report.skipped > 0 ? exit_incomplete : code;
}

}  // namespace beambroker::cli
