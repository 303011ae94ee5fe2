#pragma once

#include <array>

#include "input/stream/v2_start.hpp"

namespace beambroker::v1 {

/// The detector settings that Stream V1's header and V2's start both have, but name differently.
inline constexpr auto aliases = std::to_array<v2::Alias>({
    {"image_size_x", "x_pixels_in_detector"},
    {"image_size_y", "y_pixels_in_detector"},
    {"pixel_size_x", "x_pixel_size"},
    {"pixel_size_y", "y_pixel_size"},
    {"incident_wavelength", "wavelength"},
    {"incident_energy", "photon_energy"},
    {"arm_date", "data_collection_date"},
    {"saturation_value", "countrate_correction_count_cutoff"},
    {"detector_description", "description"},
    {"detector_serial_number", "detector_number"},
    {"pixel_mask_enabled", "pixel_mask_applied"},
    {"flatfield_enabled", "flatfield_correction_applied"},
    {"countrate_correction_enabled", "countrate_correction_applied"},
    {"virtual_pixel_interpolation_enabled", "virtual_pixel_correction_applied"},
});

inline constexpr std::array axis_names{"omega", "chi", "kappa", "phi", "two_theta"};

/// V1 has one channel and does not name it.
constexpr const char* channel_name = "threshold_1";

}  // namespace beambroker::v1
