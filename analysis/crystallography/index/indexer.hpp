#pragma once

#include <vector>

#include "analysis/crystallography/index/fit.hpp"
#include "analysis/crystallography/index/settings.hpp"

namespace beambroker::indexing {

/// The numbers are stored in files.
enum class Status {
    indexed = 0,
    too_few_spots = 1,
    no_lattice = 2,
    cell_too_small = 3,
    bad_spots = 4,
    impossible_cell = 5,
    overflow = 6,
    failed = 7,
    awaiting_sweep = 8,
    cell_too_large = 9,
    cell_not_fixed = 10,
};

/// "too few spots"
const char* describe(Status status);
/// All of them, with their numbers.
std::string describe_statuses();

struct Solution {
    Basis basis;
    Bravais bravais;
    UnitCell ideal;  ///< the cell that was given, or the one found with its symmetry made exact
    uint32_t spots = 0;
    double residual = 0;
};

struct Answer {
    Status status = Status::no_lattice;
    std::vector<Solution> lattices;
};

constexpr double obliquity_on_still_deg = 1.2;

/// Within two degrees, the second has only picked up the tails of the first.
bool alike(const Lattice& one, const Lattice& other);

/// Finds lattices in lists of reciprocal vectors, in 1/Å and in any order. It keeps nothing from one list to the next.
class Indexer {
public:
    /// Symmetry is taken to hold if the lattice has it within `obliquity_deg`.
    Indexer(IndexSettings settings, Search& search, double obliquity_deg = obliquity_on_still_deg)
        : settings_{std::move(settings)}, search_{search}, obliquity_deg_{obliquity_deg} {}

    Answer first_lattice(std::span<const Vec3> spots) const;
    /// The same cell among the spots that are left, unless the settings' number of lattices is reached.
    std::optional<Solution> next_lattice(std::span<const Vec3> left, std::span<const Solution> found) const;
    Answer all_lattices(std::span<const Vec3> spots) const;

private:
    IndexSettings settings_;
    Search& search_;
    double obliquity_deg_;
};

// The two methods, for sorted spots.
Answer index_known_cell(Spots spots, const IndexSettings& settings, Search& search);
Answer index_unknown_cell(Spots spots, const IndexSettings& settings, Search& search, double obliquity_deg);

}  // namespace beambroker::indexing
