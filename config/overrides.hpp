#pragma once

#include "config/settings.hpp"
#include "core/series.hpp"

namespace beambroker {

/// Puts what the settings say of site, detector and geometry in place of what the stream or the files said.
void apply_overrides(const Settings& settings, SeriesHeader& header);

}  // namespace beambroker
