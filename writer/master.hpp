#pragma once

#include <string>
#include <vector>

#include "core/report.hpp"
#include "core/series.hpp"
#include "writer/assemble.hpp"

namespace beambroker {

/// Puts an NXmx or NXtomo master in place of the series' last one. `result_groups` name the groups under /entry of a
/// closed results file. The report need not have a verdict yet. The first master with frames gets a CrystFEL geometry
/// file beside it, if the geometry is usable.
void write_master(const SeriesRecord& record, const SeriesPaths& paths, const StoredSeries& stored,
                  const std::vector<std::string>& result_groups, const SeriesReport& report);

/// The text of a CrystFEL geometry file for the series' master. The header's geometry must have no defect.
std::string crystfel_geometry(const SeriesHeader& header, PixelType stored_type);
/// As that file has them.
std::vector<std::string> crystfel_panel_names(const Geometry& geometry);
double camera_length_m(const Geometry& geometry);

}  // namespace beambroker
