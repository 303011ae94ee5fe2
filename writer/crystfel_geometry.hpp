#pragma once

#include <string>

#include "core/series.hpp"

namespace beambroker {

/// The text of a CrystFEL geometry file for the series' master. The header's geometry must have no defect.
std::string crystfel_geometry(const SeriesHeader& header, PixelType stored_type);

}  // namespace beambroker
