#pragma once

#include "analysis/crystallography/merge/wilson.hpp"

namespace beambroker::merging {

struct Preference {
    std::string name;
    bool is_firm = false;  ///< so that only a clear lead overrules it, and otherwise it only breaks a tie
};

/// Of groups that differ only in their screw axes, the one that the axial reflections bear out best, and then those
/// that they do not rule out. Equals keep their order.
std::vector<SpaceGroup> likely_space_groups(std::span<const SpaceGroup> groups, const Reflections& reflections,
                                            const WilsonCurve& wilson, const Preference& preferred);

}  // namespace beambroker::merging
