#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "config/poni.hpp"
#include "core/series.hpp"

namespace beambroker {

/// The detector that pyFAI knows by this name. Of one that it does not know, nothing is fixed.
NamedDetector detector_named(std::string_view name);

/// From the pixel size with which the detector of this name was calibrated: pyFAI saves a binned one as one with larger
/// pixels.
void set_binning(NamedDetector& detector, std::string_view name, double row_pixel_m, double column_pixel_m);

/// Why this detector's calibration cannot be used for frames of this size.
PoniMisfit misfit_of(const NamedDetector& detector, uint32_t width, uint32_t height);

/// Whether frames of this size are the detector's, and may have pixels that no sensor is behind.
bool has_gaps(const NamedDetector& detector, uint32_t width, uint32_t height);

/// Sets NXmx's bit for a gap on those pixels.
void mark_gaps(const NamedDetector& detector, uint32_t width, uint32_t height, std::span<uint32_t> mask);

/// Diamond's PILATUS 12M is half a cylinder, which its headers describe as flat. This gives it its panels.
void place_described_panels(SeriesHeader& header);

/// The layout of a detector whose headers describe it as a flat grid whatever it is, and so tell only by its name.
PixelLayout layout_of_described(std::string_view description, uint32_t width, uint32_t height);

}  // namespace beambroker
