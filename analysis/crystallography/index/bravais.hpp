#pragma once

#include "analysis/crystallography/index/cell_algebra.hpp"
#include "core/lattice.hpp"

namespace beambroker::indexing {

/// The same lattice on the right-handed axes of Niggli's cell.
Lattice reduced(const Lattice& primitive);

Lattice primitive_of(const Lattice& lattice, char centering);

struct Conventional {
    Lattice lattice;
    Bravais bravais;
};

/// The highest symmetry that the lattice has within this angle, on the usual axes for it. They are not made to fit it.
Conventional conventional(const Lattice& primitive, double obliquity_deg);

/// The usual axes for a group of the lattice's rotations, which act on a column of coordinates.
Conventional conventional_for(const Lattice& reduced_lattice, std::vector<WholeMatrix> rotations);

/// The symmetry that a cell shows on the axes that it has.
Bravais bravais_of(const UnitCell& cell, char centering);

/// The nearest cell that has exactly the symmetry, on the axes that `conventional` gives.
UnitCell symmetrical(UnitCell cell, const Bravais& bravais);

}  // namespace beambroker::indexing
