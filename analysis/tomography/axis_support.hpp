#pragma once

#include <span>

#include "analysis/tomography/opposites.hpp"
#include "analysis/tomography/sinogram.hpp"

namespace beambroker::tomography {

/// Some column is always the best match, even for projections that are not opposite because the angles are wrong. This
/// tells whether they mirror each other about it much better than those of other directions resemble each other.
bool supports_axis(std::span<const Sinogram> sinograms, const Opposites& opposites, double axis_px);

}  // namespace beambroker::tomography
