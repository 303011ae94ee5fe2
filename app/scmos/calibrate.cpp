#include <algorithm>

#include "app/cli/command_line.hpp"
#include "app/scmos/calibrate_maps.hpp"
#include "app/scmos/tools.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/identity.hpp"
#include "hdf5/hdf5.hpp"
#include "input/files/inputs.hpp"

namespace beambroker::ncs {
namespace {

struct CalibrateOptions {
    std::vector<std::string> dark;
    std::vector<std::vector<std::string>> flats;  ///< the files of each level of light
    std::string output;
};

std::string flat_name(size_t index) {
    return fmt::format("flat {}", index + 1);
}

Bytes file_of(const Moments& dark, const Gains& gains) {
    const h5::Lock lock;
    const h5::Node file = h5::create_in_memory();
    const h5::Dims dims{dark.height, dark.width};
    file.attribute("creator", fmt::format("beambroker {}", program_version()));
    file.array("offset", dark.mean, dims).attribute("units", "ADU");
    file.array("variance", dark.variance, dims).attribute("units", "ADU^2");
    file.array("gain", gains.gain, dims).attribute("units", "ADU/electron");
    file.array("flags", gains.flags, dims).attribute("description", "0 measured, 1 given the median gain, 2 dead");
    return h5::image_of(file);
}

void warn_of_frames(const std::string& name, const Moments& series) {
    if (series.unusable_frames == 0) return;
    cli::show(stderr, fmt::format("warning: {}: {} of its frames cannot be used; {}\n", name, series.unusable_frames,
                                  series.first_defect));
}

void show_summary(const Moments& dark, const std::vector<Moments>& flats, const Gains& gains) {
    warn_of_frames("dark", dark);
    std::string text = fmt::format("dark    {} frames: offset {:.1f} ADU, variance {:.3g} ADU²\n", dark.frames,
                                   median_of(dark.mean), median_of(dark.variance));
    for (size_t i = 0; i < flats.size(); ++i) {
        const Level& level = gains.levels[i];
        warn_of_frames(flat_name(i), flats[i]);
        if (level.refusal.empty()) {
            text += fmt::format("{:8}{} frames: {:.1f} ADU above the dark, gain {:.3g}, flicker {:.2f}%\n",
                                flat_name(i), flats[i].frames, level.signal_adu, level.gain, 100 * level.flicker);
        } else {
            cli::show(stderr, fmt::format("warning: {} is left out, as {}\n", flat_name(i), level.refusal));
        }
    }
    text += fmt::format("gain    {:.4g} ADU per electron; one pixel's is uncertain by {:.1f}%\n", gains.median,
                        100 * gains.median_error);
    text += fmt::format("pixels  {} measured, {} given the median gain, {} dead\n",
                        std::ranges::count(gains.flags, measured), std::ranges::count(gains.flags, median_gain),
                        std::ranges::count(gains.flags, dead));
    cli::show(stdout, text);
    if (gains.median_error > 0.03) {
        cli::show(
            stderr,
            "warning: a gain map this uncertain prints its errors on every frame; take more flat frames, or use the "
            "median gain for all pixels\n");
    }
}

int calibrate(const CalibrateOptions& options) {
    // Whatever can be refused is refused before the long reading.
    const Path output = std::filesystem::absolute(options.output);
    if (name_taken(output)) fail("{} exists already; remove it, or choose another name", options.output);
    const auto dark_source = with_context("dark", [&] { return open_inputs(options.dark); });
    const SeriesHeader& camera = dark_source->header();
    std::vector<std::unique_ptr<FrameSource>> flat_sources;
    flat_sources.reserve(options.flats.size());
    for (const std::vector<std::string>& files : options.flats) {
        flat_sources.push_back(with_context(flat_name(flat_sources.size()), [&] {
            auto source = open_inputs(files);
            const SeriesHeader& header = source->header();
            if (header.width == camera.width && header.height == camera.height) return source;
            fail("its frames are {} x {}, but the dark's are {} x {}", header.width, header.height, camera.width,
                 camera.height);
        }));
    }
    make_directory(output.parent_path());

    const Moments dark = with_context("dark", [&] { return moments_of(*dark_source, FrameRole::dark); });
    std::vector<Moments> flats;
    flats.reserve(flat_sources.size());
    for (const auto& source : flat_sources) {
        flats.push_back(with_context(flat_name(flats.size()), [&] { return moments_of(*source, FrameRole::flat); }));
    }
    const Gains gains = gains_of(dark, flats);
    replace_file(output, file_of(dark, gains));
    show_summary(dark, flats, gains);
    return cli::exit_ok;
}

}  // namespace

void add_calibrate(cli::CommandLine& line) {
    auto& options = line.keep<CalibrateOptions>();
    auto& maps = line.command("calibrate", "Derive an sCMOS camera's offset, gain and variance from darks and flats",
                              [&] { return calibrate(options); });
    maps.add_option("--dark", options.dark, "A series without light, as for process")->type_name("FILE")->required();
    maps.add_option("--flat", options.flats, "A series at one level of light; give it again for each level")
        ->type_name("FILE")
        ->required();
    maps.add_option("-o,--output", options.output, "The HDF5 file to make")->type_name("FILE")->required();
}

}  // namespace beambroker::ncs
