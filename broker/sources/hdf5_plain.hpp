#pragma once

#include <memory>

#include "broker/sources/frame_source.hpp"
#include "broker/sources/hdf5_images.hpp"

namespace beambroker {

/// One dataset of an HDF5 file, as a series of which nothing else is known. If `location` names no dataset, it is
/// looked for. Floats and 64-bit integers become pixels of `convert_to`.
std::unique_ptr<FrameSource> open_plain_hdf5(const Location& location, PixelType convert_to);

}  // namespace beambroker
