#pragma once

#include "config/settings.hpp"

namespace beambroker::tomography {

/// What the pixels of a projection are.
enum class Input { intensity, transmission, attenuation };
enum class Filter { ramp, shepp_logan, cosine, hann, hamming };

struct Settings : SettingsGroup {
    bool enabled = flag("enabled", false, "Whether slices are reconstructed. A series must begin with it.");
    std::optional<uint32_t> row = optional<uint32_t>("row", {.min = 0, .max = 4'294'967'295},
                                                     "The detector row to reconstruct; null for the middle one.");
    std::vector<uint32_t> further_rows =
        get<std::vector<uint32_t>>("further_rows", {}, {.min = 0, .max = 65534, .max_items = 64, .unique = true},
                                   "More rows, which are reconstructed at the series' end.");
    Input input = choice<Input>(
        "input", "intensity",
        {{"intensity", Input::intensity}, {"transmission", Input::transmission}, {"attenuation", Input::attenuation}},
        "What a projection's pixels are. Only intensities need flats.");
    PixelMapPtr dark = map("dark_file", enabled, "A mean dark, for a series that has no darks.");
    PixelMapPtr flat = map("flat_file", enabled, "A mean flat, for a series that has no flats.");
    std::optional<std::array<double, 2>> air_columns =
        optional<std::array<double, 2>>("air_columns", {.min = 0, .max = 65534},
                                        "The first and the last of some columns that always see air. Each row of each "
                                        "projection is divided by its mean there, and flats are then optional.");
    std::optional<double> delta_beta =
        optional<double>("delta_beta", {.above = 0, .max = 1e6},
                         "The sample's δ/β, for Paganin's phase retrieval; null for none. It needs the wavelength, the "
                         "distance and the pixel size.");
    std::optional<uint32_t> stripe_window_px =
        get<std::optional<uint32_t>>("stripe_window_px", 11, {.min = 3, .max = 201},
                                     "Stripes of less than half this width are suppressed; null leaves them.");
    std::optional<double> rotation_axis_px =
        optional<double>("rotation_axis_px", {.min = 0, .max = 65534},
                         "The axis' column, where the first pixel's centre is 0; null finds it.");
    Filter filter = choice<Filter>("filter", "ramp",
                                   {{"ramp", Filter::ramp},
                                    {"shepp_logan", Filter::shepp_logan},
                                    {"cosine", Filter::cosine},
                                    {"hann", Filter::hann},
                                    {"hamming", Filter::hamming}},
                                   "The window on the ramp filter. Later choices leave less noise and less detail.");
    std::optional<uint32_t> size_px =
        optional<uint32_t>("size_px", {.min = 1, .max = 8192}, "The side of a slice; null for as much as was seen.");
    bool per_cm = choice<bool>("unit", "1/pixel", {{"1/pixel", false}, {"1/cm", true}},
                               "That of a slice's attenuation. For 1/cm, the pixel size must be that at the sample.");
    bool tiff = flag("tiff", false, "Whether a series' slices are also saved as TIFF files.");
    double preview_interval_s =
        get<double>("preview_interval_s", 0.5, {.min = 0.01, .max = 86400}, "The time between live slices.");
    uint32_t preview_size_px = get<uint32_t>("preview_size_px", 1024, {.min = 16, .max = 8192},
                                             "A live slice is binned to at most this side.");
    size_t memory_bytes =
        bytes_per_MB *
        get<size_t>("memory_MB", 2000, {.min = 1, .max = 1e6},
                    "Memory for the chosen rows of a series. Beyond it, the oldest projections are left out.");

    const char* unit() const { return per_cm ? "1/cm" : "1/pixel"; }
    void check() const;
};

}  // namespace beambroker::tomography
