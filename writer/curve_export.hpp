#pragma once

#include "core/curve.hpp"
#include "core/series.hpp"
#include "writer/series_paths.hpp"

namespace beambroker {

/// Writes a series' average as NXcanSAS and as three columns of text, and waits until the disk holds them. The results
/// file has the curve too, so a failure is only a warning, and those are returned.
std::vector<std::string> export_curve(const SeriesPaths& paths, const SeriesHeader& header,
                                      const saxs::Reduced& average);

}  // namespace beambroker
