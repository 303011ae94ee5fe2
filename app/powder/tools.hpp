#pragma once

#include "app/cli/program.hpp"

namespace beambroker::powder {

void add_tools(cli::CommandLine& line);

}  // namespace beambroker::powder
