#pragma once

#include "core/series.hpp"
#include "writer/assemble.hpp"
#include "writer/hdf5.hpp"

namespace beambroker {

/// A group whose class is marked as ASCII. Durin asks every group of a master for that, and gives up on UTF-8.
h5::Node master_group(const h5::Node& parent, const std::string& name, const char* nx_class);

/// The parts of an NXmx entry that describe the experiment: source, instrument (beam and detector) and sample.
/// If there are rows, the first channel's mask is declared, and `write_with_mask` has to supply its values.
void write_experiment(const h5::Node& entry, const SeriesHeader& header, const StoredSeries& stored);

}  // namespace beambroker
