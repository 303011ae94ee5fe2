#pragma once

#include <memory>
#include <string>
#include <vector>

#include "broker/sources/frame_source.hpp"

namespace beambroker {

/// The frames of these files, in the order given, as one series. A file is an NXmx or DECTRIS master, or a miniCBF
/// (plain, gzip or bzip2); a directory stands for the CBF files in it. A CBF that cannot be read costs only its own
/// frame. Throws if a path does not exist, a master cannot be read, or nothing at all can.
std::unique_ptr<FrameSource> open_inputs(const std::vector<std::string>& paths);

}  // namespace beambroker
