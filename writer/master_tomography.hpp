#pragma once

#include "core/report.hpp"
#include "writer/assemble.hpp"
#include "writer/hdf5.hpp"

namespace beambroker {

/// Whether the series' master follows NXtomo. An angle in a detector's user data is not enough, since that may be a
/// crystal's.
bool is_tomography(const SeriesHeader& header, const StoredSeries& stored);

/// Adds what NXtomo asks for to a master that has its frames, its instrument and its sample. It takes HDF5's lock
/// itself.
void write_tomography(const h5::Node& file, const SeriesRecord& record, const SeriesPaths& paths,
                      const StoredSeries& stored, const SeriesReport& report);

}  // namespace beambroker
