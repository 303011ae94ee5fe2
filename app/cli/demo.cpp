#include <atomic>
#include <future>

#include <unistd.h>

#include "app/cli/commands.hpp"
#include "app/cli/signals.hpp"
#include "app/cli/status_table.hpp"
#include "app/cli/terminal.hpp"
#include "broker/control/commands.hpp"
#include "broker/http/assets.hpp"
#include "broker/server.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "core/log.hpp"
#include "input/stream/sender.hpp"

namespace beambroker::cli {
namespace {

/// Free ports, so that the demo neither collides with a real daemon nor feeds one simulated frames.
constexpr const char* any_port = "tcp://127.0.0.1:*";

/// One series of the show.
struct Act {
    std::unique_ptr<FrameSource> source;
    std::string preparation;  ///< or empty
};

struct Programme {
    std::string description;
    std::vector<std::string> settings;
    std::vector<Act> acts;
};

Programme of_crystal(const simulator::CrystalOptions& crystal) {
    Programme programme{
        fmt::format("A simulated {} detector sends {} frames of a lysozyme crystal", crystal.detector, crystal.frames)};
    programme.acts.push_back({std::make_unique<simulator::CrystalExperiment>(crystal)});
    return programme;
}

Programme of_solution(const simulator::CrystalOptions& series, const simulator::SolutionOptions& solution) {
    Programme programme{
        fmt::format("A simulated {} detector sends {} frames of a buffer, and as many of ellipsoids of {} by {} A,",
                    series.detector, series.frames, solution.radii_A[0], solution.radii_A[1]),
        {"analysis.spots.enabled=false", "analysis.azint.bins=500", "analysis.saxs.monitor.source=user_data",
         "analysis.saxs.fit.frames=5",
         fmt::format("analysis.saxs.absolute_scale={}", simulator::SolutionExperiment::absolute_scale)}};
    if (solution.axis_deg) {
        programme.settings.insert(programme.settings.end(),
                                  {"analysis.azint.sectors=120", "analysis.saxs.fit.dimensions=2"});
    }
    programme.acts.push_back(
        {std::make_unique<simulator::SolutionExperiment>(series, simulator::SolutionOptions{.buffer = true}),
         R"({"command": "prepare", "saxs": {"role": "buffer"}})"});
    programme.acts.push_back(
        {std::make_unique<simulator::SolutionExperiment>(series, solution),
         fmt::format(R"({{"command": "prepare", "saxs": {{"transmission": {}}}}})", solution.transmission)});
    return programme;
}

Programme of_phantom(const simulator::CrystalOptions& series, const simulator::PhantomOptions& phantom) {
    auto experiment = std::make_unique<simulator::PhantomExperiment>(series, phantom);
    Programme programme{
        fmt::format(
            "A simulated camera sends darks, flats and {} projections of a phantom, whose axis is at column {:.2f},",
            series.frames, experiment->axis_px()),
        {"analysis.spots.enabled=false", "analysis.azint.enabled=false", "analysis.tomography.enabled=true"}};
    programme.acts.push_back({std::move(experiment)});
    return programme;
}

Programme programme_of(const simulator::Scene& scene) {
    switch (scene.kind) {
        case simulator::Scene::Kind::saxs: return of_solution(scene.crystal, scene.solution);
        case simulator::Scene::Kind::tomography: return of_phantom(scene.crystal, scene.phantom);
        default: return of_crystal(scene.crystal);
    }
}

void introduce(Daemon& daemon, const std::string& description) {
    const Publisher& publisher = daemon.broker().publisher();
    show(stdout, fmt::format("{} to the daemon.\nStatus on {}, results on {}, preview on {}.\n", description,
                             daemon.addresses().status_endpoint, publisher.results_endpoint().value_or("nowhere"),
                             publisher.preview_endpoint().value_or("nowhere")));
    if (const auto& url = daemon.addresses().http_url) {
        show(stdout, http::has_page() ? fmt::format("The live page is at {}\n", *url)
                                      : fmt::format("The API is at {}, but {}.\n", *url, http::why_no_page));
    }
    show(stdout, "\n");
}

/// Runs the daemon until so many series have their verdicts, or it is stopped. For a person at a terminal, the page
/// then stays until they end it.
void watch(Daemon& daemon, size_t series, const Signals& signals, std::atomic<bool>& stop) {
    LiveText screen;
    const bool attended =
        screen.on_terminal() && tcgetpgrp(STDIN_FILENO) == getpgrp() && daemon.addresses().http_url && http::has_page();
    const auto draw = [&](bool finished) {
        const std::string status = run_command(daemon, R"({"command": "status"})", {Caller::Door::own});
        const std::string table = status_table(Json::parse(status), daemon.techniques());
        screen.draw(finished && attended ? fmt::format("{}\nThe page stays at {} until you press Ctrl-C.\n", table,
                                                       *daemon.addresses().http_url)
                                         : table);
    };
    for (Clock::time_point drawn; daemon.tick();) {
        const bool interrupted = signals.wait(std::chrono::milliseconds{20}) != Signals::Received::nothing;
        const bool finished = !stop && daemon.totals().series_finished >= series;
        const bool done = finished && !attended;
        if (done || (!stop && seconds_since(drawn) >= (screen.on_terminal() ? 0.2 : 2))) {
            draw(finished);
            drawn = Clock::now();
        }
        if (interrupted || done || stop) {
            stop = true;
            daemon.request_stop();
        }
    }
}

}  // namespace

int demo(SettingsSources sources, simulator::Scene scene, double rate_Hz, const std::optional<std::string>& directory) {
    const Signals signals;
    if (rate_Hz > 0) scene.crystal.frame_time_s = 1 / rate_Hz;
    const Programme programme = programme_of(scene);
    const std::vector<Act>& acts = programme.acts;
    Sender sender{any_port};

    sources.defaults = {assignment("writer.directory", "demo-data"), assignment("status.endpoint", any_port),
                        assignment("publish.results", any_port), assignment("publish.preview", any_port),
                        assignment("http.listen", "127.0.0.1:0")};
    std::ranges::copy(programme.settings, std::back_inserter(sources.defaults));
    if (directory) sources.assignments.push_back(assignment("writer.directory", *directory));
    sources.assignments.push_back(fmt::format(R"(input.endpoints=["{}"])", sender.endpoint()));
    const SettingsPtr settings = load_settings(sources);
    const log::Session session{settings->log_level == "debug" ? "debug" : "off"};

    Server server{settings, sources};
    Daemon& daemon = server.daemon();
    introduce(daemon, programme.description);
    std::atomic<bool> stop = false;
    auto sending = std::async(std::launch::async, [&] {
        uint64_t series_id = 0;
        for (const auto& [source, preparation] : acts) {
            const std::string reply = preparation.empty() ? "" : run_command(daemon, preparation, {Caller::Door::own});
            if (reply.starts_with(R"({"ok":false)")) {
                stop = true;
                fail("the series could not be prepared: {}", reply);
            }
            sender.send(*source, ++series_id, rate_Hz, [&](uint64_t /*done*/, bool /*waiting*/) { return !stop; });
            if (stop) return;
            if (!preparation.empty())
                run_command(daemon, R"({"command": "wait", "until": "started", "timeout_s": 50})", {Caller::Door::own});
        }
    });
    watch(daemon, acts.size(), signals, stop);
    sending.get();

    const auto last = daemon.status().last;
    if (!last) fail("stopped before the series began");
    show(stdout, "\n");
    return show_report(last->report, sources);
}

}  // namespace beambroker::cli
