#pragma once

#include <string>

/// Which program this is, and where it runs.
namespace beambroker {

const char* program_version();

/// Of this machine, as `hostname` prints it.
std::string host_name();

}  // namespace beambroker
