#include "analysis/powder/settings.hpp"
#include "app/cli/command_line.hpp"
#include "app/powder/ring_picture.hpp"
#include "app/powder/tools.hpp"
#include "config/overrides.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "input/files/inputs.hpp"

namespace beambroker::powder {
namespace {

struct GeometryOptions {
    std::vector<std::string> images;
    std::string calibrant;
    std::optional<double> wavelength_A;
    std::string output;
    std::optional<std::string> picture;
    bool json = false;
};

int find_geometry(SettingsSources sources, const GeometryOptions& options) {
    if (options.wavelength_A)
        sources.assignments.push_back(fmt::format("geometry.wavelength_A={}", *options.wavelength_A));
    const SettingsPtr settings = load_settings(sources);
    const Calibrant calibrant = Calibrant::named(options.calibrant);
    const Path picture = options.picture.value_or(Path{options.output}.replace_extension(".png"));
    if (picture == options.output) fail("the picture would replace the PONI file, {}", options.output);
    for (const Path& made : {Path{options.output}, picture}) {
        if (name_taken(made)) fail("{} is there already", made.string());
    }
    const std::unique_ptr<FrameSource> source = open_inputs(options.images);
    SeriesHeader header = source->header();
    apply_overrides(*settings, header);
    require_fit_to_calibrate(header.geometry);
    if (header.values == PixelValues::raw_words)
        fail("its frames are raw words; convert them to photons with `process` first");
    if (const auto reason = mask_misfit(settings->mask, header.width, header.height)) fail("{}", *reason);
    merge_mask(*settings, header);
    PatternSum sum{header};
    for (uint64_t id = 0; id < std::min<uint64_t>(source->frame_count(), settings->analysis.get<Settings>().frames);
         ++id)
        sum.add(source->read(id).images.front());
    const Pattern pattern = sum.pattern();
    const Calibration found = calibrate(pattern, calibrant, header.geometry);
    Json fields = to_json(found);
    if (found.pose) {
        replace_file(options.output, bytes_of(found.poni()));
        replace_file(picture, bytes_of(ring_picture(pattern, found)));
        fields.update({{"file", options.output}, {"picture", picture.string()}});
    }
    if (options.json) {
        cli::show(stdout, dump(fields, 2) + '\n');
    } else if (found.pose) {
        cli::show(stdout, fmt::format("{}\n{}\n{}\n", in_words(fields), options.output, picture.string()));
    }
    if (!found.pose) cli::show(stderr, fmt::format("beambroker: {}\n", in_words(fields)));
    return found.pose ? cli::exit_ok : cli::exit_incomplete;
}

}  // namespace

void add_tools(cli::CommandLine& line) {
    auto& options = line.keep<GeometryOptions>();
    auto& command =
        line.command_with_settings("find-geometry", "Find the detector's geometry from an image of a calibrant",
                                   [&] { return find_geometry(line.sources, options); });
    command.add_option("image", options.images, "A file that `process` can read; its first frames are added up")
        ->required();
    command
        .add_option("--calibrant", options.calibrant,
                    "LaB6, CeO2, Si, Al2O3, AgBh, or a file with a spacing in A on each line")
        ->required();
    cli::add_number(command, "--wavelength-A", options.wavelength_A, "The wavelength [the image's own]", 0.01, 100);
    command.add_option("-o,--output", options.output, "The PONI file")->type_name("FILE")->required();
    command.add_option("--picture", options.picture, "The image with the rings drawn over it [FILE with .png]")
        ->type_name("FILE");
    command.add_flag("--json", options.json, "Print JSON");
}

}  // namespace beambroker::powder
