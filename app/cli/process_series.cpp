#include "app/cli/process_series.hpp"

#include "broker/cluster/frame_scheduler.hpp"
#include "broker/series/broker.hpp"
#include "config/overrides.hpp"
#include "core/error.hpp"
#include "gpu/pinned_pool.hpp"
#include "input/read_ahead.hpp"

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

FrameLinks links_for(const FrameSource& source, const Settings& settings) try {
    if (settings.veto.mode == VetoMode::drop)
        fail("analysis.veto.mode is drop, and no pixels can be dropped from the input");
    return source.links();
} catch (const Error& error) {
    fail("--results-only: {}; without that option the frames are copied", error.what());
}

ChunkMemory memory_for_chunks(Broker& broker) {
    if (!broker.analysis().status().state.on_gpu) return {};
    return gpu::only_with_cuda([&] { return gpu::make_pinned_pool(2 * broker.budget().fill().capacity_bytes); });
}

}  // namespace

SeriesReport process_series(const Rerun& rerun, const std::optional<Preparation>& preparation, FrameSource& source,
                            Saved saved, Peers& peers, const std::function<bool(uint64_t frames_done)>& goes_on) {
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
    SeriesHeader header = source.header();
    if (saved == Saved::results_only) header.links = links_for(source, *settings);
    Broker broker{settings, {}, peers.for_broker()};
    if (const std::string& fault = broker.calibration_files().fault(); !fault.empty()) throw Error{fault};
    broker.check({.request_json = "{}"}, settings);
    bool interrupted = false;
    const auto attend = [&] {
        peers.tick({.skip_analysis = interrupted});
        if (goes_on(frames_done(broker.status())) && !peers.any(&ranks::State::wants_stop)) return;
        interrupted = true;
        broker.analysis().skip_the_rest();
    };

    if (preparation) broker.prepare(*preparation);
    rerun.start(broker, std::move(header));
    if (leader != nullptr) {
        for (ranks::FrameScheduler scheduler{*leader, broker, source}; scheduler.schedule_for(poll_interval);
             attend()) {
            if (interrupted) scheduler.stop();
        }
    } else {
        ReadAhead frames{source, settings->input.buffer_bytes, allowed_cores().size(), memory_for_chunks(broker)};
        Clock::time_point attended;
        for (uint64_t id = 0; id < source.frame_count() && !interrupted;) {
            if (Clock::now() - attended > poll_interval / 10) {
                attend();
                attended = Clock::now();
                continue;
            }
            if (!broker.wait_for_room(poll_interval)) continue;
            std::optional<Frame> frame = frames.next(poll_interval);
            if (!frame) continue;
            rerun.reach(broker, id++);
            broker.add_frame(charge_for(std::move(*frame), broker.budget()));
        }
    }
    broker.close_all();
    while (!broker.wait_until_idle(poll_interval)) attend();

    const BrokerStatus status = broker.status();
    goes_on(frames_done(status));
    if (!status.last) fail("the series ended without a verdict");
    return status.last->report;
}

}  // namespace beambroker::cli
