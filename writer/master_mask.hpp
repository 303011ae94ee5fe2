#pragma once

#include "core/file.hpp"
#include "core/series.hpp"
#include "hdf5/hdf5.hpp"

/// The XDS plugins need the first channel's mask unchunked, and so uncompressed, even where it masks nothing. That is
/// 72 MB for a large detector, so it does not pass through HDF5 and its lock: the values follow HDF5's image of the
/// master, and stretches of zeros are left as holes in the file.
namespace beambroker {

/// Creates `pixel_mask` without its values.
void declare_mask(const h5::Node& detector, const SeriesHeader& header);

/// Fills an empty file with the image of a master that has declared its mask, and with the mask's values.
void write_with_mask(const File& file, Bytes image, const SeriesHeader& header);

}  // namespace beambroker
