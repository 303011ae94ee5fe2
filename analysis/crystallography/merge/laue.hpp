#pragma once

#include "analysis/crystallography/merge/ambiguity.hpp"

namespace beambroker::merging {

/// Before scaling, true mates may agree much less well than repeats of one reflection do.
enum class Scaled { no, yes };

/// Scores each subgroup of the lattice's rotations by how well each rotation's mates correlate, with the crystals
/// turned by `turns`. The most likely is first, and those after it are its rivals. Where there are no mates to tell by,
/// the rotations in `presumed` are taken to be there.
std::vector<Subgroup> likely_groups(const Normalised& sample, const Rotations& rotations,
                                    std::span<const uint8_t> turns, Subgroup presumed, Scaled scaled);

}  // namespace beambroker::merging
