#include "app/cli/command_line.hpp"
#include "app/crystallography/crystal.hpp"
#include "app/crystallography/tools.hpp"
#include "core/error.hpp"
#include "writer/master.hpp"

namespace beambroker::indexing {
namespace {

void write_truth(const simulator::CrystalExperiment& experiment, const Path& path) {
    std::string table = "frame,h,k,l,x_px,y_px,counts\n";
    for (uint64_t id = 0; id < experiment.frame_count(); ++id) {
        for (const auto& [hkl, spot] : experiment.reflections(id)) {
            table += fmt::format("{},{},{},{},{:.3f},{:.3f},{:.2f}\n", id, hkl[0], hkl[1], hkl[2], spot.x_px, spot.y_px,
                                 spot.counts);
        }
    }
    replace_file(path, bytes_of(table));
}

void write_intensities(const simulator::CrystalExperiment& experiment, const Path& path) {
    std::string table = "h,k,l,intensity\n";
    for (const auto& [hkl, counts] : experiment.points())
        table += fmt::format("{},{},{},{:.6g}\n", hkl[0], hkl[1], hkl[2], counts);
    replace_file(path, bytes_of(table));
}

}  // namespace

void add_scene(cli::CommandLine& line) {
    auto& options = line.keep<simulator::CrystalOptions>();
    auto& truth_file = line.keep<std::optional<std::string>>();
    auto& intensities_file = line.keep<std::optional<std::string>>();
    auto& geometry_file = line.keep<std::optional<std::string>>();
    const auto add_options = [&](CLI::App& command, bool is_demo) {
        command.add_flag("--stills", options.stills, "A new orientation for every frame, instead of a rotation");
        cli::add_number(command, "--ice", options.ice, "Add ice rings; at 1 the strongest is as high as the water ring",
                        0, 1000);
        command.add_flag("--beam-stop", options.beam_stop, "Add the shadow of a beam stop and its arm");
        command.add_option("--hot-pixels", options.hot_pixels, "Add this many unmasked hot pixels");
        cli::add_number(command, "--tilt", options.tilt_deg,
                        "Make the modules panels, each tilted by this many degrees", 0, 30);
        cli::add_number(command, "--decay", options.decay_A2,
                        "Let B rise by this many square angstroms in a sweep, or differ by as much between stills", 0,
                        1000);
        command.add_flag("--ambiguous", options.ambiguous, "A crystal in P 43, which can be indexed in two ways");
        if (is_demo) return;
        cli::add_number(command, "--gap", options.gap_deg, "Leave this many degrees between frames, as in screening", 0,
                        360);
        cli::add_number(command, "--drift", options.drift_deg, "Let the crystal slip by this many degrees in a sweep",
                        0, 30);
        cli::add_number(command, "--faintest", options.faintest_counts, "The fewest counts of a spot that is drawn", 0,
                        1e6)
            ->capture_default_str();
        command.add_option("--true-intensities", intensities_file, "Write the crystal's intensities to this CSV file");
        cli::add_number(command, "--displace", options.displace_px,
                        "Put each module this many pixels from where it is said to be", 0, 50);
        command.add_option("--true-geometry", geometry_file,
                           "Write where the panels really are to this CrystFEL geometry file");
        cli::add_number(command, "--increment", options.increment_deg, "Degrees of rotation per frame", -5, 5)
            ->capture_default_str();
        command.add_option("--truth", truth_file, "Write every planted reflection to this CSV file");
    };
    const auto source = [&](const simulator::SeriesOptions& series) {
        auto experiment = std::make_unique<simulator::CrystalExperiment>(options, series);
        if (truth_file) write_truth(*experiment, *truth_file);
        if (intensities_file) write_intensities(*experiment, *intensities_file);
        if (geometry_file)
            replace_file(*geometry_file, bytes_of(crystfel_geometry(experiment->true_header(), series.pixel_type)));
        return experiment;
    };
    const auto programme = [source](const simulator::SeriesOptions& series) {
        return simulator::Programme{fmt::format("A simulated {} detector sends {} frames of a lysozyme crystal",
                                                series.detector, series.frames),
                                    {},
                                    {{source(series)}}};
    };
    line.scenes.push_back({"crystal", add_options, source, programme});
}

}  // namespace beambroker::indexing
