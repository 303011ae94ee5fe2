#pragma once

#include <functional>

#include "analysis/crystallography/merge/common_cell.hpp"

namespace beambroker::merging {

/// A bounded sample of the stronger observations, made ready to be compared with those that the lattice's rotations
/// relate them to. Reflections on axes and in zones are left out, since they are their own mates.
struct Normalised {
    struct Item {
        uint32_t orbit;
        uint8_t rotation;  ///< from the orbit's first reflection
        float value;       ///< the intensity over its shell's mean, less 1
    };
    /// On the common reduced axes, and on its crystal's scale as far as that is known.
    struct Seen {
        Indices indices;
        float intensity;
        float sigma;
    };
    /// Calls its argument for each observation of that crystal.
    using Reader = std::function<void(size_t crystal, const std::function<void(const Seen&)>&)>;

    Normalised(const Rotations& rotations, const UnitCell& reduced_cell, size_t crystal_count, const Reader& read);

    std::vector<std::vector<Item>> crystals;
    std::vector<uint8_t> lots;  ///< for each orbit, a random byte
    double noise_share = 0;     ///< of the values' variance, by their sigmas
};

}  // namespace beambroker::merging
