#pragma once

#include <string_view>
#include <vector>

#include "broker/control/access.hpp"
#include "broker/control/status_socket.hpp"

namespace beambroker {

class Daemon;

struct CommandOutline {
    std::string name;
    std::string summary;
    bool changes = false;  ///< anything, and so may need the token
    std::vector<std::string> arguments;
};

std::vector<CommandOutline> command_outlines();

/// JSON in, JSON out. It never waits for the disk, the analysis or the detector: a command that must is answered later.
void answer_command(Daemon& daemon, std::string_view text, Caller caller, const StatusSocket::Reply& reply);

/// The same, waiting for the answer.
std::string run_command(Daemon& daemon, std::string_view text, Caller caller);

}  // namespace beambroker
