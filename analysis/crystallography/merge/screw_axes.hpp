#pragma once

#include "analysis/crystallography/merge/wilson.hpp"

namespace beambroker::merging {

/// Of groups that differ only in their screw axes, the one that the axial reflections bear out best, and then those
/// that they do not rule out. Among equals, one that is named `preferred` comes first, and then they keep their order.
std::vector<SpaceGroup> likely_space_groups(std::span<const SpaceGroup> groups, const Reflections& reflections,
                                            const WilsonCurve& wilson, const std::string& preferred);

}  // namespace beambroker::merging
