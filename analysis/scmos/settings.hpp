#pragma once

#include <cstdint>
#include <variant>

#include "config/group.hpp"

/// The group `analysis.ncs` of the settings.
namespace beambroker::ncs {

/// The only size of tile that the GPU has.
constexpr uint32_t gpu_tile_px = 16;

enum class MaskKind { otf_weighted, noise_only, adjustable, gaussian, custom };

struct Options : SettingsGroup {
    uint32_t tile_px =
        get<uint32_t>("tile_px", 16, {.min = 4, .max = 1024},
                      "The side of a tile, which is even. With any but 16, frames are analysed on the CPU.");
    SettingsGroup of_mask = group("mask", "The spatial frequencies that count as noise.");
    MaskKind mask = of_mask.choice<MaskKind>("kind", "otf_weighted",
                                             {{"otf_weighted", MaskKind::otf_weighted},
                                              {"noise_only", MaskKind::noise_only},
                                              {"adjustable", MaskKind::adjustable},
                                              {"gaussian", MaskKind::gaussian}},
                                             "Its shape. All but gaussian need the three keys of the optics.");
    // These three are 0 unless they are given.
    double pixel_um =
        of_mask.optional<double>("pixel_um", {.min = 1e-6, .max = 1e6}, "A pixel's size in the object plane.")
            .value_or(0);
    double numerical_aperture =
        of_mask.optional<double>("numerical_aperture", {.min = 1e-6, .max = 10}, "The objective's numerical aperture.")
            .value_or(0);
    double wavelength_um = of_mask
                               .optional<double>("wavelength_um", {.min = 1e-6, .max = 1000},
                                                 "The wavelength of the light that the camera sees.")
                               .value_or(0);
    double adjustable_start =
        of_mask.get<double>("adjustable_start", 1, {.min = 0, .max = 1000},
                            "Where the adjustable mask leaves 0, in units of the aperture over the wavelength.");
    double adjustable_height = of_mask.get<double>("adjustable_height", 0.7, {.min = 0.001, .max = 1},
                                                   "The adjustable mask's value at the highest frequency.");
    /// For `custom`: a tile's size, with zero frequency at row and column `tile_px / 2`. 0 keeps a frequency.
    PixelMapPtr custom_mask = of_mask.map("file", false,
                                          "Your own, in place of the kind: an image of a tile's size with zero "
                                          "frequency in the middle, where 0 keeps a frequency.");
    double alpha = get<double>("alpha", 0.2, {.min = 0, .max = 1e6}, "The weight of the noise term.");
    bool scale_alpha =
        flag("scale_alpha", false, "Whether each tile divides alpha by its brightness, as bright frames need.");
    double tolerance = get<double>("tolerance", 0.0001, {.min = 1e-9, .max = 1},
                                   "A tile is done when the gradient's norm is below this share of its own.");
    uint32_t max_iterations =
        get<uint32_t>("max_iterations", 200, {.min = 1, .max = 65535}, "The most iterations for one tile.");
    std::optional<double> min_gain = optional<double>("min_gain_ADU_per_e", {.min = 1e-6, .max = 1e6},
                                                      "Lower gains are raised to it; null for half the median.");

    bool operator==(const Options&) const = default;
};

/// One number for all pixels, or a map of the frame's size. A pixel that is not finite in any map is invalid.
using PerPixel = std::variant<double, PixelMapPtr>;

struct Settings : SettingsGroup {
    bool enabled = flag("enabled", false, "Whether frames are corrected.");
    bool store =
        flag("store", true, "Whether corrected frames are saved, beside the raw ones. They take 4 bytes a pixel.");
    std::optional<std::string> calibration_file =
        optional<std::string>("calibration_file", {}, "The maps that beambroker calibrate wrote.");
    PerPixel offset =
        per_pixel("offset_ADU", "offset", "",
                  "The mean of a dark pixel. One number, or the file of a map; null takes it from calibration_file.");
    PerPixel gain = per_pixel("gain_ADU_per_e", "gain", R"(, "exclusiveMinimum": 0)",
                              "The counts that one electron adds to a pixel. One number, or the file of a map; null "
                              "takes it from calibration_file.");
    PerPixel variance = per_pixel(
        "variance_ADU2", "variance", R"(, "minimum": 0)",
        "The variance of a dark pixel. One number, or the file of a map; null takes it from calibration_file.");
    Options options{static_cast<const SettingsGroup&>(*this)};

    /// `dataset` is its name in the calibration file, and `bound` the schema's limit on a number.
    PerPixel per_pixel(const char* key, const char* dataset, const char* bound, const char* description) const;
    void check();
};

}  // namespace beambroker::ncs
