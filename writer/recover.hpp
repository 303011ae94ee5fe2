#pragma once

#include <optional>
#include <vector>

#include "core/report.hpp"
#include "writer/series_paths.hpp"

namespace beambroker {

/// The series in a directory whose files were never finished, and which no running program is writing.
std::vector<SeriesPaths> find_unfinished_series(const Path& directory);

/// Finishes such a series from its record and journals. Gives nothing if it had got no further than taking its name.
std::optional<SeriesReport> recover_series(const SeriesPaths& paths);

}  // namespace beambroker
