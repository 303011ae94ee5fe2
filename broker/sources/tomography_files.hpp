#pragma once

#include <memory>

#include "broker/sources/frame_source.hpp"
#include "broker/sources/nexus_header.hpp"

namespace beambroker {

/// Gives the scan plan to a header that has its frame count, of which the file has `rows`. What cannot be read costs a
/// warning. The caller holds the h5::Lock.
void read_nxtomo_plan(const h5::Reader& file, const NexusGroups& groups, uint64_t rows, SeriesHeader& header);

/// Whether an HDF5 file has /exchange/data, with angles, flats or darks beside it.
bool is_data_exchange(const Path& path);

/// Its darks, flats and projections, in that order. Floats and 64-bit integers become pixels of `convert_to`, and so do
/// all three if their types differ.
std::unique_ptr<FrameSource> open_data_exchange(const Path& path, PixelType convert_to);

}  // namespace beambroker
