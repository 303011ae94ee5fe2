#pragma once

#include "analysis/technique.hpp"

namespace beambroker {

/// In the order in which they read their settings and their stages run.
std::vector<TechniquePtr> standard_techniques();

}  // namespace beambroker
