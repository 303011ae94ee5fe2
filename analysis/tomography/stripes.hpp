#pragma once

#include "analysis/tomography/sinogram.hpp"

/// Faults of single columns, which leave rings in a slice.
namespace beambroker::tomography {

/// What sets each column apart from the `window` columns round it at most angles. Empty if there are too few to tell.
std::vector<float> find_stripes(const BlockMeans& means, uint32_t window);

/// Sets those to 0 that have a mirror image about the axis. They are the sample's: a wire, or a tube's wall.
void spare_centred(std::span<float> stripes, double axis_px);

/// Replaces columns whose stripes come and go, such as those of a pixel that is not linear, by what lies on either side
/// of them. Up to three may lie together. Gives how many there were.
size_t mend_unsteady_columns(Sinogram& sinogram, BlockMeans& means);

}  // namespace beambroker::tomography
