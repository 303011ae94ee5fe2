#pragma once

#include <vector>

#include "core/crystal.hpp"

namespace beambroker::integration {

/// Gives each of a frame's reflections its `usual_background`: the median of those at its resolution or just beyond.
void find_usual_backgrounds(std::vector<Reflection>& reflections);

/// Whether a whole reflection, summed over that many frames, lies in a shadow or on its edge. Its sum would pass for a
/// weak reflection, or have a wrong background taken from it.
bool is_shadowed(const Reflection& whole, size_t frames, double gain);

}  // namespace beambroker::integration
