#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace beambroker::tomography {

/// Line integrals of the attenuation through one slice. All are finite.
struct Sinogram {
    uint32_t width = 0;
    std::vector<double> angles_rad;
    std::vector<float> values;     ///< [angle, column]
    size_t stray_projections = 0;  ///< left out, since they show no light or no sample
    size_t stray_references = 0;   ///< darks and flats that were left out, since they are unlike the others

    size_t size() const { return angles_rad.size(); }
    std::span<const float> projection(size_t index) const { return std::span{values}.subspan(index * width, width); }
    std::span<float> projection(size_t index) { return std::span{values}.subspan(index * width, width); }
};

/// Takes from each column what sets it apart from the `window` columns round it at most angles, and gives that.
std::vector<float> suppress_stripes(Sinogram& sinogram, uint32_t window);

/// Puts back the stripes that have a mirror image about the axis. They are the sample's: a wire, or a tube's wall.
void restore_centred(Sinogram& sinogram, std::span<const float> stripes, double axis_px);

/// Leaves out projections that have far more attenuation than their neighbours in time, or next to none.
void drop_strays(Sinogram& sinogram);

/// If there are far more projections than the width can resolve, averages those at nearly one angle. That bounds the
/// memory and the time of a slice, however many turns there were.
void merge_close_angles(Sinogram& sinogram);

}  // namespace beambroker::tomography
