#pragma once

#include <array>
#include <span>

#include "input/stream/dialect.hpp"
#include "input/stream/v2_reader.hpp"

/// DECTRIS Stream V1: messages of several parts, which are JSON or blobs.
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

/// `message` has at least one part.
Message read_message(const RawMessage& message);

/// `parts` are those after the first. With `has_settings` false (a `header_detail` of none) the image size is left
/// at 0. A part that is invalid costs a warning in the header.
SeriesHeader read_header(SeriesKey key, bool has_settings, std::span<const SharedBytes> parts);

// These send the first channel.
RawMessage header_message(const SeriesHeader& header, Dialect::HeaderDetail detail);
RawMessage image_message(const SeriesHeader& header, const Frame& frame);
RawMessage end_message(const SeriesKey& key);

}  // namespace beambroker::v1
