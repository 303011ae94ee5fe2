#pragma once

#include <string>

namespace beambroker::fft {

/// The path of a module or of the probe: beside the running program, as in a build tree, or else where installation
/// puts it, relative to the program. The file may be missing.
std::string companion_path(const std::string& name);

}  // namespace beambroker::fft
