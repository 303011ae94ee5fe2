#pragma once

#include <span>

#include "core/geometry.hpp"

namespace beambroker {

/// One axis of a chain, as NeXus and imgCIF both describe it: a motion, and then a fixed offset.
struct ChainLink {
    bool rotates = false;
    Vec3 direction;
    Vec3 offset_m;
    double value = 0;  ///< degrees or metres
};

/// Throws if the vector has no direction.
Vec3 checked_unit(Vec3 vector);

/// Of the angle between rows and columns, the greatest cosine that is taken for rounding.
constexpr double usual_skew = 1e-3;

/// Places a detector whose first pixel's corner is carried by `chain`, which runs from that corner out to the floor.
void set_pose(Geometry& geometry, std::span<const ChainLink> chain, Vec3 fast, Vec3 slow,
              double most_skew = usual_skew);

}  // namespace beambroker
