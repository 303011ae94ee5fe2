#pragma once

#include <string_view>

#include "core/series.hpp"

namespace beambroker {

/// Fills in what the "# Key value" lines of a miniCBF say. What they leave out stays unset.
void read_pilatus_header(std::string_view text, SeriesHeader& header);

/// If the text before a CBF's pixels has imgCIF's description of the axes, takes the detector's pose and the
/// goniometer from it: the "# Key value" lines cannot describe a detector that is turned or swung out. If the
/// description cannot be used, the header gets a warning and keeps what it had.
void read_imgcif_axes(std::string_view text, SeriesHeader& header);

}  // namespace beambroker
