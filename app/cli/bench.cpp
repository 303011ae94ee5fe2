
#include <future>

#include "app/bench/scratch.hpp"
#include "app/cli/commands.hpp"
#include "app/cli/signals.hpp"
#include "app/cli/terminal.hpp"

namespace beambroker::cli {

int benchmark(const SettingsSources& sources, const bench::Options& options) {
    const Signals signals;
    auto running = std::async(std::launch::async, [&] { return bench::run(sources, options); });
    while (running.wait_for(std::chrono::milliseconds{100}) != std::future_status::ready) {
        if (signals.wait({}) != Signals::Received::nothing) bench::Scratch::remove_all_and_exit(exit_incomplete);
    }
    const bench::Report report = running.get();
    show(stdout, options.json ? report.json() : report.table());
    // The table is worth having beside the JSON of the same run.
    if (options.json) show(stderr, report.table());
    return report.wrong_results == 0 && report.failures.empty() ? exit_ok : exit_error;
}

}  // namespace beambroker::cli
