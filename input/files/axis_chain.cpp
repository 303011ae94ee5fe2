#include "input/files/axis_chain.hpp"

#include "core/error.hpp"

namespace beambroker {

Vec3 checked_unit(Vec3 vector) {
    if (!(length(vector) > 0) || !std::isfinite(length(vector))) fail("an axis has no direction");
    return unit(vector);
}

void set_pose(Geometry& geometry, std::span<const ChainLink> chain, Vec3 fast, Vec3 slow, double most_skew) {
    Vec3 corner_m;
    for (const ChainLink& link : chain) {
        if (link.rotates && link.value != 0) {
            for (Vec3* vector : {&corner_m, &fast, &slow}) {
                *vector = rotate(*vector, checked_unit(link.direction), radians(link.value));
            }
        } else if (link.value != 0) {
            corner_m = corner_m + link.value * link.direction;
        }
        corner_m = corner_m + link.offset_m;
    }
    fast = checked_unit(fast);
    slow = checked_unit(slow);
    if (std::abs(dot(fast, slow)) > most_skew) fail("the detector's two pixel directions are not at right angles");
    if (!std::isfinite(length(corner_m))) fail("the detector's position is not finite");
    geometry.corner_m = corner_m;
    geometry.fast = fast;
    geometry.slow = slow;
    geometry.unplaced_swing_deg = 0;
}

}  // namespace beambroker
