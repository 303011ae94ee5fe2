#pragma once

#include <memory>

#include "broker/sources/frame_source.hpp"
#include "core/file.hpp"

namespace beambroker {

/// An EDF file, plain or packed, as a series with a frame for each image. Floats and 64-bit integers become pixels of
/// `convert_to`.
std::unique_ptr<FrameSource> open_edf(const Path& path, PixelType convert_to);

/// How many images it has. One that is cut off counts, and cannot be read.
uint64_t count_edf_images(const Path& path);

}  // namespace beambroker
