#pragma once

#include <functional>

#include "writer/series_paths.hpp"
#include "writer/series_record.hpp"

namespace beambroker {

/// Gives a frame with its first channel, or nothing if it is not stored. One thread at a time calls it.
using StoredFrames = std::function<std::optional<Frame>(uint64_t id)>;

/// Reads from the series' data files, or from the files that it links to.
StoredFrames stored_frames(const SeriesRecord& record, const SeriesPaths& paths);

}  // namespace beambroker
