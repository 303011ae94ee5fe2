#pragma once

#include <string>
#include <string_view>

namespace beambroker {

class Daemon;

/// JSON in, JSON out. It never waits for the disk, the analysis or the detector.
std::string answer_command(Daemon& daemon, std::string_view request);

}  // namespace beambroker
