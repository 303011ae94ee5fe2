#pragma once

#include <cstdint>

#include "core/host_device.hpp"

namespace beambroker {

/// A photon that meets the sensor at a slant is counted beside the place where it entered.
struct Parallax {
    /// What is corrected. Usually it is spots and predictions, since a calibration with rings takes up the rest.
    enum class Use : uint8_t { spots = 0, none = 1, all = 2 };

    Use use = Use::spots;
    double thickness_m = 0;  ///< both are 0 unless it applies
    double attenuation_per_m = 0;

    constexpr bool applies() const { return attenuation_per_m > 0; }

    /// The mean depth of the photons that are absorbed, of a ray that is `path` long and goes `along` the normal, in
    /// any unit. With u for the path through the sensor in attenuation lengths, it is 1/u − 1/(eᵘ − 1) of the
    /// thickness. This ratio of polynomials is within 4·10⁻⁴ of that, is quick, and rounds alike on both processors.
    BB_HOST_DEVICE double depth_m(double along, double path = 1) const {
        const double c = along;
        const double k = attenuation_per_m * thickness_m * path;  // u is k / c
        const double above = c * c * (0.5 * c + 0.05755 * k) + k * k * (0.01568 * c);
        const double below = c * c * (c + 0.28639 * k) + k * k * (0.06858 * c + 0.01568 * k);
        return thickness_m * above / below;
    }

    bool operator==(const Parallax&) const = default;
};

}  // namespace beambroker
