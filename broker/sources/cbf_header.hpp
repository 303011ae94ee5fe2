#pragma once

#include <string_view>

#include "core/series.hpp"

namespace beambroker {

/// Fills in what the "# Key value" lines of a miniCBF say. What they leave out stays unset.
void read_pilatus_header(std::string_view text, SeriesHeader& header);

}  // namespace beambroker
