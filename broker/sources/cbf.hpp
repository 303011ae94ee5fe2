#pragma once

#include <memory>

#include "broker/sources/frame_source.hpp"
#include "core/file.hpp"

namespace beambroker {

bool is_cbf(ByteSpan file);

/// A miniCBF file, plain or packed, as a series of one frame.
std::unique_ptr<FrameSource> open_cbf(const Path& path);

/// The goniometer that `open_cbf` would give, mostly from the file's first bytes alone.
std::vector<GoniometerAxis> read_cbf_goniometer(const Path& path);

}  // namespace beambroker
