#pragma once

#include <bit>

#include "analysis/crystallography/merge/measurements.hpp"
#include "analysis/crystallography/merge/space_group.hpp"

namespace beambroker::merging {

/// A change of axes. Each row is a new axis in terms of the old ones, so it also takes a column of indices along.
struct Reindexing {
    std::array<Vec3, 3> rows{Vec3{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};

    static Reindexing of(const WholeMatrix& matrix);
    /// Between two sets of axes of one lattice.
    static Reindexing between(const Lattice& from, const Lattice& to);

    Lattice operator()(const Lattice& axes) const { return {{axes.at(rows[0]), axes.at(rows[1]), axes.at(rows[2])}}; }
    /// Nothing for a reflection that the new axes do not have, or whose indices would not be short.
    std::optional<Indices> operator()(const ShortIndices& indices) const;
    Reindexing after(const Reindexing& first) const { return {(*this)(Lattice{first.rows}).axes}; }
    Reindexing inverse() const;
    std::optional<WholeMatrix> whole() const;
};

/// A set of a lattice's rotations, with a bit for each.
using Subgroup = uint32_t;

/// The rotations that a reduced cell allows, numbered with the identity first.
class Rotations {
public:
    Rotations(const UnitCell& reduced_cell, double obliquity_deg);

    size_t size() const { return matrices_.size(); }
    Subgroup all() const { return (1U << size()) - 1; }
    /// As it acts on a column of indices.
    const WholeMatrix& matrix(size_t rotation) const { return matrices_[rotation]; }
    /// `second` after `first`.
    uint8_t product(size_t second, size_t first) const { return products_[second][first]; }
    uint8_t inverse(size_t rotation) const;
    /// The largest first.
    std::vector<Subgroup> subgroups() const;
    /// Those of its rotations that `other` has too.
    Subgroup shared_with(const Rotations& other) const;
    /// For each rotation, the first that gives the same reflections under that symmetry.
    std::vector<uint8_t> cosets(Subgroup symmetry) const;

    /// A reflection is `rotation` applied to `first`, or its Friedel mate.
    struct Orbit {
        Indices first;
        uint8_t rotation;
        bool special;  ///< on an axis or in a zone, where several rotations give it
    };
    Orbit orbit_of(const Indices& indices) const;

private:
    bool multiply();

    std::vector<WholeMatrix> matrices_;
    std::vector<std::vector<uint8_t>> products_;
};

constexpr bool has(Subgroup group, size_t rotation) {
    return (group >> rotation & 1U) != 0;
}

}  // namespace beambroker::merging
