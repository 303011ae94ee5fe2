#pragma once

#include <algorithm>

#include "analysis/crystallography/integrate/region.hpp"
#include "analysis/crystallography/integrate/shadows.hpp"
#include "analysis/figures/ice.hpp"
#include "core/crystal.hpp"

/// From a region's sums to its reflection's intensity, for both processors.
namespace beambroker::integration {

/// A reflection's variance adds up over its frames. For the whole, a sum that fell short of its background is no more
/// certain than the background, and an empty one still has an error.
BB_HOST_DEVICE inline void settle_variance(Reflection& whole, double gain) {
    whole.variance =
        static_cast<float>(std::max(whole.variance + gain * std::max(-whole.intensity, 0.0F), gain * gain));
}

struct Finish {
    double gain;
    bool whole;  ///< a frame has the whole of a reflection, as a still does
    IceBands ice;

    /// One whose sums are unusable stays as it was predicted.
    BB_HOST_DEVICE Outline operator()(Reflection& reflection, const RegionSums& sums) const {
        if (sums.quality == RegionSums::Quality::unusable) return {};
        const auto in_region = static_cast<double>(sums.counts);
        const double share = static_cast<double>(sums.weight) / static_cast<double>(sums.ring_weight);
        const double under = share * static_cast<double>(sums.ring_counts);
        reflection.intensity = static_cast<float>(in_region - under);
        reflection.variance = static_cast<float>(gain * (std::max(in_region, 0.0) + share * std::max(under, 0.0)));
        reflection.background = static_cast<float>(under / std::max(sums.pixels, 1));
        start_fit(reflection, sums);
        for (int i = 0; i < RegionSums::sectors; ++i) reflection.ring_sectors[i] = sums.ring_sectors[i];
        reflection.flags |= Reflection::integrated;
        if (sums.quality == RegionSums::Quality::overloaded) reflection.flags |= Reflection::overloaded;
        const bool in_ice_ring = ice.contain(reciprocal_of(reflection.d_A));
        if (in_ice_ring) reflection.flags |= Reflection::in_ice_ring;
        if (whole) settle_variance(reflection, gain);
        return {reflection.d_A, reflection.background, reflection.polarization,
                true,           in_ice_ring,           shows_shadow(reflection, gain)};
    }

    /// Least squares, with the weights of a weak reflection.
    BB_HOST_DEVICE void start_fit(Reflection& reflection, const RegionSums& sums) const {
        const auto real = [](int64_t sum) { return static_cast<double>(sum); };
        const ProfileSums& profile = sums.profile;
        const double per_overlap = 1 / std::max(real(profile.eh), 1.0);
        const double scale = real(profile.h) * per_overlap;
        const double per_ring = 1 / real(sums.ring_weight);
        const double share = scale * real(profile.weight) * per_ring;
        const double under = share * real(sums.ring_counts);
        const double noise = gain * std::max(under, 0.0);
        reflection.fitted = static_cast<float>(scale * real(profile.counts) - under);
        reflection.fitted_variance =
            static_cast<float>(noise * (scale * real(profile.ee) / std::max(real(profile.e), 1.0) + share));
        reflection.fit_covariance = static_cast<float>(noise * (1 + real(sums.weight) * per_ring));
        reflection.fit_growth = static_cast<float>(scale * real(profile.eeh) * per_overlap);
    }
};

}  // namespace beambroker::integration
