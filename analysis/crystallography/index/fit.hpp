#pragma once

#include <bitset>
#include <optional>
#include <span>
#include <vector>

#include "analysis/crystallography/index/search.hpp"
#include "core/lattice.hpp"

/// Trimmed least squares on the spots' indices.
namespace beambroker::indexing {

/// Reciprocal vectors in 1/Å, the shortest first.
using Spots = std::span<const Vec3>;

/// Without a call to the library, and for magnitudes below 2^51.
inline double nearest_whole(double value) {
    return value + 0x1.8p52 - 0x1.8p52;
}
inline Vec3 nearest_whole(Vec3 value) {
    return {nearest_whole(value.x), nearest_whole(value.y), nearest_whole(value.z)};
}
inline double greatest_part(Vec3 value) {
    return std::max({std::abs(value.x), std::abs(value.y), std::abs(value.z)});
}

/// Those of the first `most_searched_spots` that have an index below `reach` on an axis of this length, but not so few
/// that they would say nothing.
Spots within_reach(Spots spots, double length_A, double reach);

/// A lattice vector, with those of the first spots that lie on its planes.
struct Axis {
    Vec3 vector;
    std::bitset<most_searched_spots> spots;
    double score = 0;      ///< in standard deviations of chance
    bool shifted = false;  ///< its planes miss the origin
};

/// Follows a rough vector from the spots within `reach` out to the others.
Axis lock_axis(Vec3 rough, Spots spots, double reach);
/// Likewise, but its planes may miss the origin, as they do under a wrong beam centre, if that is clearly better.
Axis lock_axis_anywhere(Vec3 rough, Spots spots, double reach);

/// Keeps the best first, and leaves out one that it has already.
void add_axis(std::vector<Axis>& axes, const Axis& axis);

/// A lattice as the spots see it. A wrong beam centre adds nearly the same to the indices of all.
struct Basis {
    Lattice lattice;
    Vec3 offset;

    Vec3 indices_of(Vec3 spot) const { return lattice.indices_of(spot) + offset; }
    /// How far the worst of the three indices is from a whole number.
    double misfit(Vec3 spot) const {
        const Vec3 indices = indices_of(spot);
        return greatest_part(indices - nearest_whole(indices));
    }
    uint32_t count(Spots spots, double tolerance) const;
};

/// `cell` in the orientation and at the scale of `lattice`.
Lattice laid_on(const UnitCell& cell, const Lattice& lattice);

struct FitOptions {
    double tolerance;
    /// A still says little about an axis that lies along the beam, so this shape is kept where the spots leave it open.
    std::optional<UnitCell> cell;
    bool anywhere = false;  ///< the axes were locked so
};

/// For a lattice whose axes are locked. The offset stays 0 unless it indexes clearly more spots.
Basis fit_basis(const Lattice& rough, Spots spots, const FitOptions& options);

/// Whether the spots choose each axis, far beyond chance and before any other vector. The spots of a still lie nearly
/// in a plane, so a vector that is wrong only along the beam indexes many of them.
bool spots_fix_axes(const Basis& basis, char centering, Spots spots, double tolerance);

}  // namespace beambroker::indexing
