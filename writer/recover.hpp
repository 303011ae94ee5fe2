#pragma once

#include <optional>
#include <stop_token>
#include <vector>

#include "core/report.hpp"
#include "writer/series_paths.hpp"

namespace beambroker {

/// The series in and below a directory whose files were never finished, and which no running program is writing.
std::vector<SeriesPaths> find_unfinished_series(const Path& directory, const std::stop_token& stop = {});

/// Those with messages, in the directory itself.
std::vector<Path> find_recovery_files(const Path& directory);

/// Removes the empty records by which a program that is gone had reserved names.
void remove_stale_reservations(const Path& directory);

/// Finishes such a series from its record and journals. Gives nothing if it had got no further than taking its name.
/// It throws if the series is still being written; and on a file system without locks, unless the caller vouches that
/// `nobody_writes`.
std::optional<SeriesReport> recover_series(SeriesPaths paths, bool nobody_writes = false);

}  // namespace beambroker
