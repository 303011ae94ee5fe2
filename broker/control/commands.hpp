#pragma once

#include <string_view>
#include <vector>

#include "analysis/technique.hpp"
#include "broker/control/status_socket.hpp"
#include "broker/daemon/access.hpp"

namespace beambroker {

class Daemon;

std::vector<CommandOutline> command_outlines(const Techniques& techniques);

/// JSON in, JSON out. It never waits for the disk, the analysis or the detector: a command that must is answered later.
void answer_command(Daemon& daemon, std::string_view text, Caller caller, const StatusSocket::Reply& reply);

/// The same, waiting for the answer.
std::string run_command(Daemon& daemon, std::string_view text, Caller caller);

}  // namespace beambroker
