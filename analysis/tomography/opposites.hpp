#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace beambroker::tomography {

/// A projection, and what comes nearest to the view from the other side.
struct Opposite {
    size_t index = 0;
    /// That view lies between these two, at `place` from 0 to 1.
    size_t before = 0;
    size_t after = 0;
    double place = 0;
    double short_rad = 0;  ///< by how much it is less than half a turn further
};

struct Opposites {
    std::vector<Opposite> list;  ///< some dozens at most; the nearest to opposite first
    bool exact = false;          ///< none is short of half a turn
    bool all_round = false;      ///< they come from many directions
};

/// A scan of much more than half a turn has exact ones. One of about half a turn has only the projections at its two
/// ends, and a shorter one has none.
Opposites find_opposites(std::span<const double> angles_rad);

}  // namespace beambroker::tomography
