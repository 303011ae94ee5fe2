#pragma once

#include "app/cli/program.hpp"

namespace beambroker {

/// In the order in which they read their settings and their stages run.
std::vector<TechniquePtr> standard_techniques();

/// Of the techniques that have commands, a scene or benchmarks.
std::vector<cli::Tools> standard_tools();

}  // namespace beambroker
