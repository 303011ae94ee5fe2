#pragma once

#include <optional>
#include <span>
#include <string>

#include "analysis/tomography/angles.hpp"
#include "analysis/tomography/sinogram.hpp"

namespace beambroker::tomography {

struct AxisSearch {
    std::optional<double> column_px;
    std::string absent;         ///< why there is none
    double uncertainty_px = 0;  ///< rough
};

/// Where projections are the mirror images of those half a turn later. The sinograms have the same angles and width.
/// The sample need not fit the field of view. If it does, and the match is noisy, its centre of mass has a say.
AxisSearch find_axis(std::span<const Sinogram> sinograms);

/// Some column is always the best match, even for projections that are not opposite because the angles are wrong. This
/// tells whether they mirror each other about it much better than those of other directions resemble each other.
bool supports_axis(std::span<const Sinogram> sinograms, const Opposites& opposites, double axis_px);

}  // namespace beambroker::tomography
