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

    /// The mean depth of the photons that are absorbed, for this cosine of their angle to the normal. With u for the
    /// path through the sensor in attenuation lengths, it is 1/u − 1/(eᵘ − 1) of the thickness. The series for eᵘ is
    /// cut where that costs under 10⁻³ of it, since the two processors' own `exp` round differently.
    BB_HOST_DEVICE double depth_m(double cosine) const {
        const double u = attenuation_per_m * thickness_m / (cosine > 1e-6 ? cosine : 1e-6);
        const double rest =
            1 / 2.0 +
            u * (1 / 6.0 +
                 u * (1 / 24.0 +
                      u * (1 / 120.0 + u * (1 / 720.0 + u * (1 / 5040.0 + u * (1 / 40320.0 + u * (1 / 362880.0)))))));
        return thickness_m * rest / (1 + u * rest);
    }

    bool operator==(const Parallax&) const = default;
};

}  // namespace beambroker
