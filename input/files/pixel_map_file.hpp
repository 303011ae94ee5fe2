#pragma once

#include <string>

#include "core/geometry.hpp"
#include "core/pixels.hpp"

namespace beambroker {

/// The one image in a TIFF, HDF5, EDF, .npy, CBF, PNG or Fit2D file, whose format is told by its content. `source`
/// is a path, or "file.h5::/dataset". A value that is not 0 in the file is not 0 in the map; NaN and infinity are kept.
/// Throws an Error that names the file and the cause.
PixelMap read_pixel_map(const std::string& source);

/// What a master says of its detector and its wavelength. Its frames need not be there.
Geometry read_master_geometry(const std::string& path);

}  // namespace beambroker
