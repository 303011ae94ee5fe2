#pragma once

#include <string_view>

#include "broker/control/status_socket.hpp"

namespace beambroker {

class Daemon;

/// JSON in, JSON out. It never waits for the disk, the analysis or the detector: a command that must is answered later.
void answer_command(Daemon& daemon, std::string_view text, const StatusSocket::Reply& reply);

}  // namespace beambroker
