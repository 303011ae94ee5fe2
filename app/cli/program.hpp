#pragma once

#include "analysis/technique.hpp"

namespace beambroker::cli {

/// All of `main`. It gives the exit code.
int run_program(int count, char** words, std::vector<TechniquePtr> techniques);

}  // namespace beambroker::cli
