#pragma once

#include <optional>
#include <span>
#include <string>

#include "analysis/tomography/sinogram.hpp"

namespace beambroker::tomography {

struct AxisSearch {
    std::optional<double> column_px;
    std::string absent;  ///< why there is none
};

/// Where projections are the mirror images of those half a turn later. The sinograms have the same angles and width.
/// The sample need not fit the field of view.
AxisSearch find_axis(std::span<const Sinogram> sinograms);

/// From the path of the centre of mass, which needs no opposite projections, but the whole sample in view. Where that
/// says nothing, it is the middle.
double guess_axis(const Sinogram& sinogram);

}  // namespace beambroker::tomography
