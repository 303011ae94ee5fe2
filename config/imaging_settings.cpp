#include "config/imaging_settings.hpp"

#include <algorithm>

#include "config/from_json.hpp"
#include "config/json_values.hpp"

namespace beambroker {
namespace {

using nlohmann::json;

/// The names are in the order of the enumeration.
template <class Choice>
Choice choice_of(const json& value, std::initializer_list<const char*> names) {
    return static_cast<Choice>(std::ranges::find(names, value.get<std::string>()) - names.begin());
}

ncs::PerPixel read_per_pixel(const json& group, const std::string& key, const char* dataset, const NamedFiles& files) {
    const json& value = group.at(key);
    const json& calibration = group.at("calibration_file");
    if (value.is_number()) return value.get<double>();
    if (value.is_string()) return read_map("analysis.ncs." + key, value, files);
    if (calibration.is_string()) {
        return read_map("analysis.ncs.calibration_file", calibration.get<std::string>() + "::/" + dataset, files);
    }
    if (group.at("enabled")) fail("analysis.ncs needs {}, or a calibration_file from `beambroker calibrate`", key);
    return 0.0;
}

void read_noise_mask(const json& group, bool in_use, const NamedFiles& files, ncs::Options& options) {
    using enum ncs::MaskKind;
    options.mask = choice_of<ncs::MaskKind>(group.at("kind"), {"otf_weighted", "noise_only", "adjustable", "gaussian"});
    read(group, "adjustable_start", options.adjustable_start);
    read(group, "adjustable_height", options.adjustable_height);
    options.custom_mask = read_map("analysis.ncs.mask.file", group.at("file"), files);
    if (options.custom_mask) options.mask = custom;
    const auto read_optics = [&](const char* key, double& value) {
        if (!group.at(key).is_null()) return read(group, key, value);
        if (!in_use || options.mask == gaussian || options.mask == custom) return;
        fail("analysis.ncs.mask.{} is needed for the kind {}; the kind \"gaussian\" needs no optics", key,
             group.at("kind").dump());
    };
    read_optics("pixel_um", options.pixel_um);
    read_optics("numerical_aperture", options.numerical_aperture);
    read_optics("wavelength_um", options.wavelength_um);
}

ncs::Settings read_ncs(const json& group, const NamedFiles& files) {
    ncs::Settings ncs{.offset = read_per_pixel(group, "offset_ADU", "offset", files),
                      .gain = read_per_pixel(group, "gain_ADU_per_e", "gain", files),
                      .variance = read_per_pixel(group, "variance_ADU2", "variance", files)};
    read(group, "enabled", ncs.enabled);
    read(group, "store", ncs.store);
    read(group, "min_gain_ADU_per_e", ncs.options.min_gain);
    read(group, "alpha", ncs.options.alpha);
    read(group, "scale_alpha", ncs.options.scale_alpha);
    read(group, "tile_px", ncs.options.tile_px);
    read(group, "tolerance", ncs.options.tolerance);
    read(group, "max_iterations", ncs.options.max_iterations);
    if (ncs.options.tile_px % 2 != 0) fail("analysis.ncs.tile_px must be even, not {}", ncs.options.tile_px);
    read_noise_mask(group.at("mask"), ncs.enabled, files, ncs.options);
    return ncs;
}

tomography::Settings read_tomography(const json& group, const NamedFiles& files) {
    tomography::Settings settings{
        .input = choice_of<tomography::Input>(group.at("input"), {"intensity", "transmission", "attenuation"}),
        .dark = read_map("analysis.tomography.dark_file", group.at("dark_file"), files),
        .flat = read_map("analysis.tomography.flat_file", group.at("flat_file"), files),
        .filter =
            choice_of<tomography::Filter>(group.at("filter"), {"ramp", "shepp_logan", "cosine", "hann", "hamming"}),
        .memory_bytes = group.at("memory_MB").get<size_t>() * 1'000'000};
    read(group, "enabled", settings.enabled);
    read(group, "row", settings.row);
    read(group, "further_rows", settings.further_rows);
    read(group, "stripe_window_px", settings.stripe_window_px);
    read(group, "rotation_axis_px", settings.rotation_axis_px);
    read(group, "size_px", settings.size_px);
    read(group, "preview_interval_s", settings.preview_interval_s);
    read(group, "preview_size_px", settings.preview_size_px);
    return settings;
}

}  // namespace

std::vector<PixelMapPtr> ImagingSettings::maps() const {
    std::vector<PixelMapPtr> all{tomography.dark, tomography.flat, ncs.options.custom_mask};
    for (const ncs::PerPixel* values : {&ncs.offset, &ncs.gain, &ncs.variance}) {
        if (const auto* map = std::get_if<PixelMapPtr>(values)) all.push_back(*map);
    }
    return all;
}

ImagingSettings read_imaging(const json& analysis, const NamedFiles& files) {
    return {read_ncs(analysis.at("ncs"), files), read_tomography(analysis.at("tomography"), files)};
}

}  // namespace beambroker
