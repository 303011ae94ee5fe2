#include "app/cli/command_line.hpp"
#include "app/tomography/phantom.hpp"
#include "app/tomography/tools.hpp"
#include "core/error.hpp"

namespace beambroker::tomography {

void add_scene(cli::CommandLine& line) {
    auto& options = line.keep<simulator::PhantomOptions>();
    const auto add_options = [&](CLI::App& command, bool /*is_demo*/) {
        command.add_option("--camera", options.camera_px, "For tomography: the width and height in pixels [512,64]")
            ->delimiter(',')
            ->check(CLI::Range(1, 8192));
        cli::add_number(command, "--axis-px", options.axis_px,
                        "For tomography: the rotation axis' column [52% of the width]", 0, 8192);
        cli::add_number(command, "--range-deg", options.range_deg, "For tomography: how far the sample turns [180]",
                        -3600, 3600);
    };
    const auto source = [&](const simulator::SeriesOptions& series) {
        return std::make_unique<simulator::PhantomExperiment>(options, series);
    };
    const auto programme = [source](const simulator::SeriesOptions& series) {
        const std::shared_ptr experiment = source(series);
        return simulator::Programme{
            fmt::format("A simulated camera sends darks, flats and {} projections of a phantom, whose axis is at "
                        "column {:.2f},",
                        series.frames, experiment->axis_px()),
            {"analysis.spots.enabled=false", "analysis.azint.enabled=false", "analysis.tomography.enabled=true"},
            {{experiment}}};
    };
    line.scenes.push_back({"tomography", add_options, source, programme, 360, true});
}

}  // namespace beambroker::tomography
