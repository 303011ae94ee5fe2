#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace beambroker::tomography {

/// Line integrals of the attenuation through one slice. All are finite.
struct Sinogram {
    uint32_t width = 0;
    std::vector<double> angles_rad;
    std::vector<float> values;  ///< [angle, column]

    size_t size() const { return angles_rad.size(); }
    std::span<const float> projection(size_t index) const { return std::span{values}.subspan(index * width, width); }
    std::span<float> projection(size_t index) { return std::span{values}.subspan(index * width, width); }
};

/// Takes from each column what sets it apart from the `window` columns round it at most angles.
void suppress_stripes(Sinogram& sinogram, uint32_t window);

}  // namespace beambroker::tomography
