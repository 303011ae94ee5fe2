#pragma once

#include "analysis/technique.hpp"

namespace beambroker::cli {

struct CommandLine;
/// Adds a technique's commands, scene and benchmarks.
using Tools = void (*)(CommandLine&);

/// All of `main`. It gives the exit code.
int run_program(int count, char** words, std::vector<TechniquePtr> techniques, const std::vector<Tools>& tools);

}  // namespace beambroker::cli
