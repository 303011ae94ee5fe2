#pragma once

#include "config/settings.hpp"
#include "core/series.hpp"

namespace beambroker {

/// A detector's mask with that of the settings added, and what it was made from.
struct MergedMask;
using MergedMaskPtr = std::shared_ptr<const MergedMask>;

/// Puts what the settings say of site, detector and geometry in place of what the stream or the files said.
void apply_overrides(const Settings& settings, SeriesHeader& header);

/// The part of that which places the detector.
void override_geometry(const GeometrySettings& settings, SeriesHeader& header);
/// Whether the frames are raw JUNGFRAU modules, and the file is for the same with their double pixels spread out.
bool has_spread_modules(const GeometryFile& file, const SeriesHeader& header);

/// Adds the settings' mask to that of the analysed channel, if it fits, and what the geometry and a calibration leave
/// out. Given what the last call returned, it shares that mask where it can.
MergedMaskPtr merge_mask(const Settings& settings, SeriesHeader& header, const MergedMaskPtr& previous = nullptr);

// Why one file, the mask, or any of those in the settings cannot be used for frames of this size, if it cannot.
std::optional<std::string> file_misfit(const std::string& key, const PixelMapPtr& map, uint32_t width, uint32_t height);
std::optional<std::string> mask_misfit(const MaskSettings& settings, uint32_t width, uint32_t height);
std::optional<std::string> misfit(const Settings& settings, uint32_t width, uint32_t height);

/// Whether a header is not believed if it states this distance.
bool is_unusual_distance(double distance_m);

}  // namespace beambroker
