#pragma once

#include <optional>
#include <vector>

#include "writer/journal.hpp"
#include "writer/series_paths.hpp"
#include "writer/series_record.hpp"

namespace beambroker {

/// Writes a data file of a series that several ranks saved: a virtual dataset, in which each row is the same row of
/// one rank's part. The master then needs one mapping for the file, however its frames were dealt.
/// One that is already as it should be is left alone.
void write_joined_file(const SeriesRecord& record, const SeriesPaths& paths, uint64_t index,
                       const std::vector<std::optional<size_t>>& rank_of_row, const StoredFormat& format);

}  // namespace beambroker
