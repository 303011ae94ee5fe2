#pragma once

#include "writer/assemble.hpp"
#include "writer/hdf5.hpp"

namespace beambroker {

/// /entry/frames: what each frame's message said beside its pixels, copied from the journals a file at a time. It takes
/// HDF5's lock itself.
void write_frame_fields(const h5::Node& file, const SeriesRecord& record, const SeriesPaths& paths,
                        const StoredSeries& stored);

}  // namespace beambroker
