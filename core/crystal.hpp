#pragma once

#include <array>
#include <cstdint>

#include "core/lattice.hpp"
#include "core/series.hpp"

/// What indexing and integration find.
namespace beambroker {

/// A reflection is a Gaussian ball in reciprocal space, which grows with its distance from the origin.
struct Mosaic {
    double size_inv_A = 0;
    double spread_rad = 0;

    constexpr double sigma_inv_A(double inverse_d) const { return size_inv_A + spread_rad * inverse_d; }

    bool operator==(const Mosaic&) const = default;
};

/// One lattice, and how well it accounts for the spots.
struct Crystal {
    Lattice lattice;  ///< real space, right-handed, in the NeXus frame
    Bravais bravais;
    Mosaic mosaic;
    Vec3 detector_shift_m;  ///< to be added to the detector's corner
    uint32_t spots = 0;     ///< that it indexes
    double share = 0;       ///< of those that were offered
    double residual = 0;    ///< root mean square distance of their indices from whole numbers
    double residual_px = 0;

    bool operator==(const Crystal&) const = default;
};

/// What a region holds above its background, summed and fitted, with no correction applied.
struct Reflection {
    /// The bits of `flags`, as NXreflections numbers them.
    static constexpr uint32_t predicted = 1U << 0;
    static constexpr uint32_t integrated = 1U << 7;
    static constexpr uint32_t profile_fitted = 1U << 8;
    static constexpr uint32_t overloaded = 1U << 10;  ///< saturated pixels are missing from the sum
    static constexpr uint32_t in_ice_ring = 1U << 13;

    int32_t h = 0;
    int32_t k = 0;
    int32_t l = 0;
    int32_t crystal = 0;  ///< which of its frame's lattices, from 0
    uint32_t flags = 0;
    uint32_t first_frame = 0;  ///< of those that are in the sum
    uint32_t last_frame = 0;
    float d_A = 0;
    float x_px = 0;  ///< from the outer corner of the first pixel
    float y_px = 0;
    /// A still's id. In a rotation series, where its middle crosses the Ewald sphere, with frame i lasting from i to i
    /// + 1.
    double frame = 0;
    float intensity = 0;
    float variance = 0;
    /// Until it has the flag `profile_fitted`, these are the fit with the weights of a very weak reflection, and the
    /// variance that the background gives that.
    float fitted = 0;
    float fitted_variance = 0;
    float background = 0;  ///< for each pixel and frame
    /// In a rotation series, the share of the reflection that is in the sum. For a still, its height over that at the
    /// centre.
    float partiality = 0;
    /// The intensity is in proportion to both, so a correction divides by them.
    float lorentz = 1;
    float polarization = 1;
    // The rest is not saved. These two finish the fit.
    float fit_covariance = 0;  ///< with the sum, from the background
    float fit_growth = 0;      ///< of its variance with the intensity, over that of a sum
    // These two tell a shadow, and add up over its frames.
    std::array<float, 8> ring_sectors{};  ///< the counts in each, as if all were of one size
    float usual_background = 0;           ///< for each pixel, at its resolution

    bool operator==(const Reflection&) const = default;
};

}  // namespace beambroker
