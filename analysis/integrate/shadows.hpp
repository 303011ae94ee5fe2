#pragma once

#include <vector>

#include "core/crystal.hpp"

namespace beambroker::integration {

/// Takes out the reflections that lie wholly in a shadow. Their backgrounds are level, but far below those of others at
/// their resolution or just beyond it, and their sums would pass for weak reflections.
void drop_those_in_shadows(std::vector<Reflection>& reflections, double gain);

}  // namespace beambroker::integration
