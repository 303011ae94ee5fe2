#include "app/cli/command_line.hpp"
#include "app/scattering/solution.hpp"
#include "app/scattering/tools.hpp"
#include "core/error.hpp"

namespace beambroker::saxs {

void add_scene(cli::CommandLine& line) {
    using simulator::SolutionExperiment;
    auto& options = line.keep<simulator::SolutionOptions>();
    const auto add_options = [&](CLI::App& command, bool is_demo) {
        cli::add_number(command, "--radii", options.radii_A,
                        "For saxs: the polar and the equatorial radius in A [60,25]", 1, 2000)
            ->delimiter(',');
        cli::add_number(command, "--axis-deg", options.axis_deg,
                        "For saxs: align the particles across the beam, at this azimuth", -360, 360);
        cli::add_number(command, "--transmission", options.transmission, "For saxs: the sample's [1]", 0.001, 1);
        command.add_option("--damage-from", options.damage_from, "For saxs: add aggregates from this frame on");
        command.add_flag("--sec", options.elution,
                         "For saxs: let two sizes of particles pass, as from a size-exclusion column");
        if (!is_demo) command.add_flag("--empty-cell", options.empty_cell, "For saxs: leave the water out too");
        if (!is_demo) command.add_flag("--buffer", options.buffer, "For saxs: leave the particles out");
    };
    const auto source = [&](const simulator::SeriesOptions& series) {
        return std::make_unique<SolutionExperiment>(options, series);
    };
    const auto programme = [&options, source](const simulator::SeriesOptions& series) {
        simulator::Programme shown{
            fmt::format("A simulated {} detector sends {} frames of a buffer, and as many of ellipsoids of {} by {} A,",
                        series.detector, series.frames, options.radii_A[0], options.radii_A[1]),
            {"analysis.spots.enabled=false", "analysis.azint.bins=500", "analysis.saxs.monitor.source=user_data",
             "analysis.saxs.fit.frames=5",
             fmt::format("analysis.saxs.absolute_scale={}", SolutionExperiment::absolute_scale)},
            {{std::make_unique<SolutionExperiment>(simulator::SolutionOptions{.buffer = true}, series),
              R"({"command": "prepare", "saxs": {"role": "buffer"}})"},
             {source(series),
              fmt::format(R"({{"command": "prepare", "saxs": {{"transmission": {}}}}})", options.transmission)}}};
        if (options.elution) {
            shown.description =
                fmt::format("A simulated {} detector sends a size-exclusion run of {} frames, with two peaks,",
                            series.detector, series.frames);
            shown.series.clear();
            shown.series.push_back({source(series), R"({"command": "prepare", "saxs": {"role": "sec"}})"});
        }
        if (options.axis_deg)
            shown.settings.insert(shown.settings.end(),
                                  {"analysis.azint.sectors=120", "analysis.saxs.fit.dimensions=2"});
        return shown;
    };
    line.scenes.push_back({"saxs", add_options, source, programme});
}

}  // namespace beambroker::saxs
