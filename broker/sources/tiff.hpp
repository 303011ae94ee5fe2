#pragma once

#include <memory>

#include "broker/sources/frame_source.hpp"
#include "core/file.hpp"

namespace beambroker {

/// A TIFF file, as a series with a frame for each page. Floats and 64-bit integers become pixels of `convert_to`.
std::unique_ptr<FrameSource> open_tiff(const Path& path, PixelType convert_to);

}  // namespace beambroker
