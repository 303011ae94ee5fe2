#pragma once

#include "analysis/crystallography/merge/common_cell.hpp"

namespace beambroker::merging {

/// The axes on which a Laue group has its usual symbols.
struct Setting {
    Reindexing from_reduced;
    UnitCell cell;                   ///< with the symmetry exactly
    std::vector<SpaceGroup> groups;  ///< that differ only in their screw axes; at least one
};

/// It keeps the axes that the crystals were given on, if they will do. `reduced_cell` is the crystals' mean.
Setting setting_for(Subgroup symmetry, const Rotations& rotations, const CommonCell& common,
                    const UnitCell& reduced_cell);

/// The same, for a group that the user names, which is first, with its other orders of the axes. Nothing unless it has
/// just that symmetry.
std::optional<Setting> setting_for(const SpaceGroup& wanted, Subgroup symmetry, const Rotations& rotations,
                                   const CommonCell& common, const UnitCell& reduced_cell);

}  // namespace beambroker::merging
