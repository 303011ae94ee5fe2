#include <atomic>
#include <future>

#include <unistd.h>

#include "app/cli/commands.hpp"
#include "app/cli/options.hpp"
#include "app/cli/signals.hpp"
#include "app/cli/status_table.hpp"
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
void run_demo_daemon(Daemon& daemon, size_t series, const Signals& signals, std::atomic<bool>& stop) {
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

int demo(SettingsSources sources, const simulator::Programme& programme, double rate_Hz,
         const std::optional<std::string>& directory) {
    const Signals signals;
    Sender sender{any_port};

    sources.defaults = {assignment("writer.directory", "demo-data"), assignment("status.endpoint", any_port),
                        assignment("publish.results", any_port), assignment("publish.preview", any_port),
                        assignment("http.listen", "127.0.0.1:0")};
    std::ranges::copy(programme.settings, std::back_inserter(sources.defaults));
    if (directory) sources.assignments.push_back(assignment("writer.directory", *directory));
    sources.assignments.push_back(fmt::format(R"(input.endpoints=["{}"])", sender.endpoint()));
    const SettingsPtr settings = load_settings(sources);
    const log::Session session{settings->log_level == "debug" ? "debug" : "off"};

    Peers none;
    Server server{settings, sources, none};
    Daemon& daemon = server.daemon();
    introduce(daemon, programme.description);
    std::atomic<bool> stop = false;
    auto sending = std::async(std::launch::async, [&] {
        uint64_t series_id = 0;
        for (const auto& [source, preparation] : programme.series) {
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
    run_demo_daemon(daemon, programme.series.size(), signals, stop);
    sending.get();

    const auto last = daemon.status().last;
    if (!last) fail("stopped before the series began");
    show(stdout, "\n");
    return show_report(last->report, sources);
}

}  // namespace

void add_demo(CommandLine& line) {
    auto& scene = line.keep<SceneOptions>();
    auto& rate_Hz = line.keep<double>() = 20;
    auto& directory = line.keep<std::optional<std::string>>();
    auto& command = line.command_with_settings("demo", "Run a simulated detector and the daemon together", [&] {
        const simulator::Scene& chosen = scene.choose(*line.app.get_subcommand("demo"), line.scenes, rate_Hz);
        return demo(line.sources, chosen.programme(scene.series), rate_Hz, directory);
    });
    scene.add_to(command, line.scenes, true);
    add_number(command, "--rate", rate_Hz, "Frames a second [20]", 0, 1e7);
    command.add_option("-o,--output", directory, "The directory for the files [demo-data]");
}

}  // namespace beambroker::cli
