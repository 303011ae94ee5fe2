#pragma once

#include "app/crystallography/crystal.hpp"
#include "tests/support/frames.hpp"

/// Lattices whose spots are known.
namespace beambroker::test {

constexpr const char* with_indexing = "analysis.index.enabled=true";
constexpr const char* with_lysozyme = "analysis.index.unit_cell=[79.1,79.1,37.9,90,90,90]";

Lattice in_any_orientation(const UnitCell& cell, std::mt19937& random);

/// About `count` spots of a still at 1 Å, as reciprocal vectors: on the Ewald sphere, and a little off their places.
std::vector<Vec3> spots_on_still(const Lattice& lattice, char centering, size_t count, std::mt19937& random);

/// Whether each axis of the one is a whole sum of the other's, and both have one volume.
bool same_lattice(const Lattice& one, const Lattice& other);

/// Of a simulated frame of 16 bits.
Picture picture_of(const Frame& frame);

}  // namespace beambroker::test
