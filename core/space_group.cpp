#include "core/space_group.hpp"

#include <gemmi/symmetry.hpp>
#include <gemmi/unitcell.hpp>

#include "core/error.hpp"

namespace beambroker {

char check_space_group(const std::string& name, const std::array<double, 6>& cell) {
    const gemmi::SpaceGroup* group = gemmi::find_spacegroup_by_name(name, cell[3], cell[5]);
    if (group == nullptr) fail(R"(there is no space group "{}"; write a symbol such as "P 43 21 2")", name);
    // A cell that was refined without constraints keeps the symmetry only roughly.
    const double tolerance_A2 = 0.03 * std::max({cell[0] * cell[1], cell[0] * cell[2], cell[1] * cell[2]});
    if (!gemmi::UnitCell{cell}.is_compatible_with_spacegroup(group, tolerance_A2)) {
        fail("the unit cell does not have the symmetry of {}", group->xhm());
    }
    return group->centring_type();
}

}  // namespace beambroker
