#pragma once

#include <string>

namespace beambroker {

/// Of this machine, as `hostname` prints it.
std::string host_name();

}  // namespace beambroker
