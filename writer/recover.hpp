#pragma once

#include <optional>
#include <stop_token>
#include <vector>

#include "core/report.hpp"
#include "writer/assemble.hpp"
#include "writer/series_paths.hpp"

namespace beambroker {

/// The series in and below a directory whose files were never finished, and which no running program is writing.
std::vector<SeriesPaths> find_unfinished_series(const Path& directory, const std::stop_token& stop = {});

/// Those with messages, in the directory itself.
std::vector<Path> find_recovery_files(const Path& directory);

/// Removes the empty records by which a program that is gone had reserved names.
void remove_stale_reservations(const Path& directory);

/// Makes the results of a series whose master is written, while its journals are still there. It completes the report,
/// and gives the groups of the results file.
using RemakeResults = std::function<std::vector<std::string>(const SeriesRecord&, const SeriesPaths&,
                                                             const StoredSeries&, SeriesReport&)>;

/// Finishes such a series from its record and journals. Gives nothing if it had got no further than taking its name.
/// It throws if the series is still being written; and on a file system without locks, unless the caller vouches that
/// `nobody_writes`.
std::optional<SeriesReport> recover_series(SeriesPaths paths, bool nobody_writes = false,
                                           const RemakeResults& remake = nullptr);

}  // namespace beambroker
