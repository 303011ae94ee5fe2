#pragma once

#include <memory>

#include "broker/sources/frame_source.hpp"
#include "core/file.hpp"

namespace beambroker {

bool is_hdf5(const Path& path);

/// An NXmx or DECTRIS master. Chunks that a stream could carry are handed on as they are stored.
std::unique_ptr<FrameSource> open_nexus(const Path& path);

}  // namespace beambroker
