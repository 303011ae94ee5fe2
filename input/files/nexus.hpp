#pragma once

#include <memory>

#include "input/files/hdf5_images.hpp"
#include "input/frame_source.hpp"

namespace beambroker {

bool is_hdf5(const Path& path);
/// Whether an HDF5 file describes a series, as an NXmx or DECTRIS master does, and does not just hold images.
bool is_master(const Path& path);
/// Whether `location` names an NXentry, NXdata or NXdetector.
bool names_nexus_group(const Location& location);

/// A NeXus file or a DECTRIS master. Chunks that a stream could carry are handed on as they are stored. Floats and
/// 64-bit integers become pixels of `convert_to`.
std::unique_ptr<FrameSource> open_nexus(const Location& location, PixelType convert_to);

}  // namespace beambroker
