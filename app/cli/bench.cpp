#include <future>

#include "app/bench/scratch.hpp"
#include "app/cli/commands.hpp"
#include "app/cli/signals.hpp"
#include "app/simulator/detector.hpp"

namespace beambroker::cli {
namespace {

int benchmark(const SettingsSources& sources, const bench::Options& options, const std::vector<bench::Part>& parts) {
    const Signals signals;
    auto running = std::async(std::launch::async, [&] { return bench::run(sources, options, parts); });
    while (running.wait_for(std::chrono::milliseconds{100}) != std::future_status::ready) {
        if (signals.wait({}) != Signals::Received::nothing) bench::Scratch::remove_all_and_exit(exit_incomplete);
    }
    const bench::Report report = running.get();
    show(stdout, options.json ? report.json() : report.table());
    // The table is worth having beside the JSON of the same run.
    if (options.json) show(stderr, report.table());
    return report.wrong_results == 0 && report.failures.empty() ? exit_ok : exit_error;
}

}  // namespace

void add_bench(CommandLine& line) {
    auto& options = line.keep<bench::Options>();
    auto& command = line.command_with_settings("bench", "Measure this machine's limits, and the daemon against them",
                                               [&] { return benchmark(line.sources, options, line.benchmarks); });
    const auto add_list = [&](const char* name, auto& chosen, const char* help, std::vector<std::string> choices) {
        command.add_option(name, chosen, help)->delimiter(',')->check(CLI::IsMember(std::move(choices)));
    };
    std::vector<std::string> parts{"engine", "serve", "writer", "latency", "pages", "small", "memory"};
    for (const bench::Part& part : line.benchmarks) parts.push_back(part.name);
    add_list("--only", options.parts, "The parts to measure [all]", parts);
    add_list("--frame", options.frames,
             "Backgrounds of 0.05, 0.5 or 5 counts a pixel, or 0.5 as a JUNGFRAU's raw words [typical]",
             {"light", "typical", "heavy", "raw"});
    add_list("--finder", options.finders, "The spot finders [that of the settings]", {"dispersion", "adaptive"});
    command.add_option("--input", options.inputs, "Files of real frames, as for process")->type_name("FILE");
    command.add_option("--lists", options.lists, "Lists of reciprocal vectors with their cell, as for index")
        ->type_name("FILE");
    command.add_option("--detector", options.detector, "The size of the simulated frames")
        ->check(CLI::IsMember(simulator::detector_names()))
        ->capture_default_str();
    command.add_option("--directory", options.directory, "Where to write [writer.directory if it exists, or here]");
    add_number(command, "--write-MB", options.write_MB, "The most to have on the disk at once", 1, 1e8)
        ->capture_default_str();
    add_number(command, "--seconds", options.seconds, "How long to measure each figure", 0.01, 3600)
        ->capture_default_str();
    command.add_option("--distinct", options.distinct_frames, "Different frames to rotate among")
        ->check(CLI::Range(1, 1000))
        ->capture_default_str();
    command.add_flag("--json", options.json, "Print JSON, and the table on standard error");
}

}  // namespace beambroker::cli
