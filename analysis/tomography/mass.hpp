#pragma once

#include <optional>

#include "analysis/tomography/sinogram.hpp"

/// The centre of mass circles the axis. That needs no opposite projections, but the whole sample in view.
namespace beambroker::tomography {

struct Estimate {
    double value = 0;
    double variance = 0;
};

/// Where the path says nothing, it is the middle.
double guess_axis(const Sinogram& sinogram);

/// The same with care, for an axis that is known to some pixels. Nothing if the sample reaches the edges.
std::optional<Estimate> axis_by_mass(const Sinogram& sinogram, double near_px);

/// The air's level in each projection once the stripes are gone, which follows a beam that drifts. Nothing if they do
/// not fall to air at both edges, or at the one that has any of the columns' `weights`.
std::optional<std::vector<float>> air_levels(const BlockMeans& means, std::span<const float> stripes,
                                             std::span<const float> weights);

}  // namespace beambroker::tomography
