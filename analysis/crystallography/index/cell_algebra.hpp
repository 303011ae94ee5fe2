#pragma once

#include <array>
#include <vector>

/// What gemmi knows of cells, which are a, b, c, α, β, γ here. This header is read as C++17 too.
namespace beambroker::indexing {

using WholeMatrix = std::array<std::array<int, 3>, 3>;

/// Each row is an axis of Niggli's cell, in the given axes. Squared lengths within `slack_A2` count as equal.
WholeMatrix niggli_axes(const std::array<double, 6>& cell, double slack_A2);

/// The rotations that map the lattice of a reduced cell on itself, as they act on a column of coordinates. An axis of
/// rotation may be this far from the normal of its lattice planes.
std::vector<WholeMatrix> lattice_rotations(const std::array<double, 6>& reduced_cell, double obliquity_deg);

}  // namespace beambroker::indexing
