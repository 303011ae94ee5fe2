#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/beam/sums.hpp"
#include "core/fft_backend.hpp"
#include "core/geometry.hpp"
#include "gpu/fallback.hpp"

namespace beambroker::beam {

/// The values in a proposed mask; other pixels are 0.
constexpr uint8_t shadow_pixel = 1;
constexpr uint8_t hot_pixel = 2;

/// Where the beam meets the detector, in pixels from the outer corner of the first pixel.
struct Center {
    PixelPosition position;
    double uncertainty_px = 0;  ///< the standard uncertainty, as a distance
    PixelPosition unrefined;    ///< from the correlation alone
    std::string refinement;     ///< in a few words, such as "sharp rings"
};

/// Each of the three results is there, or has a reason in plain words why not. A reason is otherwise empty.
struct Proposal {
    uint64_t frames = 0;
    uint32_t width = 0;
    uint32_t height = 0;

    std::optional<Center> center;
    std::string why_no_center;

    std::vector<uint8_t> mask;  ///< [y, x], always of the full size
    uint64_t shadow_pixels = 0;
    std::string why_no_shadow;
    uint64_t hot_pixels = 0;
    std::string why_no_hot_pixels;
};

/// Finds the beam centre, the beam stop's shadow and the hot pixels. The geometry's own centre is not used, and any
/// of it may be unset; its tilt is allowed for if it has a distance and a pixel size. It works on the calling thread,
/// for a few seconds at most, and makes its own stream for a `backend` on the GPU. That is never `automatic`.
Proposal propose(const Sums& sums, const Geometry& geometry, FftBackend backend, gpu::Fallbacks& fallbacks);

/// Marks the hot pixels in the proposal's mask and counts them, or says why there are none.
void find_hot_pixels(const Sums& sums, Proposal& proposal);

}  // namespace beambroker::beam
