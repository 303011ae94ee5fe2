#pragma once

#include "app/cli/program.hpp"

namespace beambroker::ncs {

void add_calibrate(cli::CommandLine& line);
void add_benchmark(cli::CommandLine& line);

inline void add_tools(cli::CommandLine& line) {
    for (const cli::Tools add : {add_calibrate, add_benchmark}) add(line);
}

}  // namespace beambroker::ncs
