#include <atomic>
#include <future>

#include "broker/cli/commands.hpp"
#include "broker/cli/signals.hpp"
#include "broker/cli/status_table.hpp"
#include "broker/cli/terminal.hpp"
#include "broker/daemon.hpp"
#include "broker/stream/sender.hpp"
#include "core/error.hpp"
#include "core/log.hpp"

namespace beambroker::cli {
namespace {

/// Free ports, so that the demo neither collides with a real daemon nor feeds one simulated frames.
constexpr const char* any_port = "tcp://127.0.0.1:*";

void introduce(Daemon& daemon, const simulator::CrystalOptions& crystal) {
    const Publisher& publisher = daemon.broker().publisher();
    show(stdout, fmt::format("A simulated {} detector sends {} frames of a lysozyme crystal to the daemon.\n"
                             "Status on {}, results on {}, preview on {}.\n\n",
                             crystal.detector, crystal.frames, daemon.status_endpoint(),
                             publisher.results_endpoint().value_or("nowhere"),
                             publisher.preview_endpoint().value_or("nowhere")));
}

/// Runs the daemon until the series has its verdict or the user stops it.
void watch(Daemon& daemon, const Signals& signals, std::atomic<bool>& stop) {
    LiveText screen;
    const auto draw = [&] {
        screen.draw(status_table(ask(daemon.status_endpoint(), R"({"command": "status"})", std::chrono::seconds{10})));
    };
    for (Clock::time_point drawn; daemon.tick();) {
        const bool interrupted = signals.wait(std::chrono::milliseconds{20}) != Signals::Received::nothing;
        const bool finished = !stop && daemon.broker().totals().series_finished > 0;
        if (finished || (!stop && seconds_since(drawn) >= (screen.on_terminal() ? 0.2 : 2))) {
            draw();
            drawn = Clock::now();
        }
        if (interrupted || finished) {
            stop = true;
            daemon.request_stop();
        }
    }
}

}  // namespace

int demo(SettingsSources sources, simulator::CrystalOptions crystal, double rate_Hz,
         const std::optional<std::string>& directory) {
    const Signals signals;
    if (rate_Hz > 0) crystal.frame_time_s = 1 / rate_Hz;
    simulator::CrystalExperiment experiment{crystal};
    Sender sender{any_port};

    sources.defaults = {assignment("writer.directory", "demo-data"), assignment("status.endpoint", any_port),
                        assignment("publish.results", any_port), assignment("publish.preview", any_port)};
    if (directory) sources.assignments.push_back(assignment("writer.directory", *directory));
    sources.assignments.push_back(fmt::format(R"(input.endpoints=["{}"])", sender.endpoint()));
    const SettingsPtr settings = load_settings(sources);
    const log::Session session{settings->log_level == "debug" ? "debug" : "off"};

    Daemon daemon{settings, sources};
    introduce(daemon, crystal);
    std::atomic<bool> stop = false;
    auto sending = std::async(std::launch::async, [&] {
        sender.send(experiment, 1, rate_Hz, [&](uint64_t /*done*/, bool /*waiting*/) { return !stop; });
    });
    watch(daemon, signals, stop);
    sending.get();

    const auto last = daemon.broker().status().last;
    if (!last) fail("stopped before the series began");
    show(stdout, "\n");
    return show_report(last->report);
}

}  // namespace beambroker::cli
