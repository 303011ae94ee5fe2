#include "broker/bench/bench.hpp"

#include "broker/cli/commands.hpp"
#include "broker/cli/terminal.hpp"

namespace beambroker::cli {

int benchmark(const SettingsSources& sources, const bench::Options& options) {
    const bench::Report report = bench::run(sources, options);
    show(stdout, options.json ? report.json() : report.table());
    // The table is worth having beside the JSON of the same run.
    if (options.json) show(stderr, report.table());
    return report.wrong_results == 0 && report.failures.empty() ? exit_ok : exit_error;
}

}  // namespace beambroker::cli
