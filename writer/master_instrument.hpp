#pragma once

#include "core/series.hpp"
#include "writer/assemble.hpp"
#include "writer/hdf5.hpp"

namespace beambroker {

/// The parts of an NXmx entry that describe the experiment: source, instrument (beam and detector) and sample.
/// If there are rows, the first channel's mask is declared, and `write_with_mask` has to supply its values.
void write_experiment(const h5::Node& entry, const SeriesHeader& header, const StoredSeries& stored);

/// Completes the sample with its axes. It takes HDF5's lock itself.
void write_goniometer(const h5::Node& file, const SeriesHeader& header, uint64_t rows);

}  // namespace beambroker
