#pragma once

#include "app/cli/program.hpp"

namespace beambroker::nufft {

void add_command(cli::CommandLine& line);
void add_benchmark(cli::CommandLine& line);

inline void add_tools(cli::CommandLine& line) {
    for (const cli::Tools add : {add_command, add_benchmark}) add(line);
}

}  // namespace beambroker::nufft
