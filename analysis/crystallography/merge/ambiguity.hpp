#pragma once

#include "analysis/crystallography/merge/normalised.hpp"
#include "analysis/crystallography/merge/threads.hpp"

/// Where the intensities have less symmetry than the lattice, a crystal can be indexed in several ways.
namespace beambroker::merging {

/// The intensities' symmetry, and for each crystal the rotation that makes its indices agree with the others'.
struct LaueChoice {
    Subgroup group = 1;
    std::vector<Subgroup> rivals;  ///< that the data cannot rule out
    std::vector<uint8_t> turns;
};

/// For a symmetry that is known. Most crystals keep their indices, if that can be.
std::vector<uint8_t> resolve_ambiguity(const Normalised& sample, const Rotations& rotations, Subgroup symmetry);

/// Finds both, for many crystals. It steps down from the lattice's symmetry while crystals agree better under a lower
/// one. They are turned by half of the reflections and judged by the others, or any choice would seem to help.
LaueChoice symmetry_among_crystals(const Normalised& sample, const Rotations& rotations, const Threads& threads);

}  // namespace beambroker::merging
