#pragma once

#include <memory>
#include <string>
#include <vector>

#include "input/frame_source.hpp"

namespace beambroker {

/// The frames of these files, in the order given, as one series. A file is an NXmx, NXtomo or DECTRIS master, a Data
/// Exchange file, a miniCBF, a TIFF, an EDF or a plain HDF5 file ("file.h5::/dataset" names its frames). A CBF, TIFF or
/// EDF that cannot be read costs only its own frames. Throws if a path does not exist, an HDF5 file cannot be read, or
/// nothing at all can. A `plan` takes the place of the files' own, and must have as many frames as they.
std::unique_ptr<FrameSource> open_inputs(const std::vector<std::string>& paths, const ScanPlanPtr& plan = nullptr);

}  // namespace beambroker
