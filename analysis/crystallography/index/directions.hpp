#pragma once

#include <cstdint>
#include <vector>

#include "core/geometry.hpp"

namespace beambroker::indexing {

enum class Fineness { coarse, fine };

/// Directions over half the sphere, in whole numbers: three faces of a cube, each cut at equal angles. Every `patch`
/// directions in a row are neighbours, and so are every `tile`, so the best of each are distinct peaks.
struct Directions {
    static constexpr int length = 1024;
    static constexpr uint32_t patch = 64;
    static constexpr uint32_t tile = 256;
    /// Of the coarse set. The fine one has four times as many, half as far apart.
    static constexpr uint32_t per_face = 112 * 112;

    static const Directions& of(Fineness fineness);

    uint32_t size() const { return static_cast<uint32_t>(x.size()); }
    Vec3 operator[](uint32_t i) const { return (1.0 / length) * Vec3{1.0 * x[i], 1.0 * y[i], 1.0 * z[i]}; }

    std::vector<int16_t> x, y, z;
};

/// The greatest index, an axis' length times 1/d, at which the nearest direction still keeps a spot in phase.
constexpr double reach_of(Fineness fineness) {
    return fineness == Fineness::coarse ? 25 : 50;
}

}  // namespace beambroker::indexing
