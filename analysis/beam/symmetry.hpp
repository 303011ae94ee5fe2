#pragma once

#include <vector>

#include "analysis/beam/rings.hpp"
#include "core/fft_backend.hpp"
#include "core/geometry.hpp"
#include "gpu/fallback.hpp"

namespace beambroker::beam {

/// The few points about which the image most resembles itself turned by 180°, best first; none if it never does.
/// They are the peaks of a normalised cross-correlation over the cells that are exposed in both.
/// `view` gives the detector's tilt and a first guess, which hardly matters.
std::vector<PixelPosition> centers_of_symmetry(const Grid& grid, Rings view, FftBackend backend,
                                               gpu::Fallbacks& fallbacks);

}  // namespace beambroker::beam
