#pragma once

#include "config/settings.hpp"
#include "core/series.hpp"

namespace beambroker {

/// Puts what the settings say of site, detector and geometry in place of what the stream or the files said, and
/// adds their mask to that of the analysed channel, if it fits.
void apply_overrides(const Settings& settings, SeriesHeader& header);

// Why the dark and flat, or the mask, from the settings cannot be used for frames of this size, if it cannot.
std::optional<std::string> correction_misfit(const BinSettings& settings, uint32_t width, uint32_t height);
std::optional<std::string> mask_misfit(const MaskSettings& settings, uint32_t width, uint32_t height);

}  // namespace beambroker
