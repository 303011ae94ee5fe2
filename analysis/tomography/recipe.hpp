#pragma once

#include <complex>
#include <optional>
#include <span>
#include <vector>

#include "analysis/nufft/spec.hpp"
#include "analysis/tomography/results.hpp"
#include "core/host_device.hpp"

namespace beambroker::tomography {

/// All that takes a sinogram to its slice, but for its values. Each projection is weighted, padded and transformed. Its
/// spectrum, times the filter, lies on a line through the middle of the slice's, and the adjoint NUFFT of all such
/// lines has the slice as its real part. The other half of each line would only double that.
struct Recipe {
    /// `size` is that of the slice; without it, it holds what was seen.
    Recipe(uint32_t columns, std::span<const double> angles_rad, double axis_px, Filter window,
           std::optional<uint32_t> wanted_size = std::nullopt);

    uint32_t width;
    uint32_t size = 0;
    uint32_t padded = 0;
    double covered_deg = 0;         ///< of 180; where the slice needs a whole turn, each degree counts a half
    std::vector<float> directions;  ///< sine and cosine of each angle
    std::vector<float> shares;      ///< of each projection
    std::vector<float> weights;     ///< of each column
    /// At each of the `frequencies`. It includes the shift to the axis, and all constant factors.
    std::vector<std::complex<float>> filter;

    size_t projections() const { return shares.size(); }
    uint32_t frequencies() const { return padded / 2 + 1; }
    nufft::Spec gridding() const;
};

/// The least length of at least `least` that is a power of two times 4, 5, 6 or 7.
uint32_t quick_length(uint32_t least);

/// The column that a padded projection has at `place`: its right end is repeated, and then its left one.
BB_HOST_DEVICE inline uint32_t column_at(uint32_t place, uint32_t width, uint32_t padded) {
    if (place < width) return place;
    return place < (width + padded) / 2 ? width - 1 : 0;
}

/// Further out, a pixel is not in all projections.
BB_HOST_DEVICE inline bool is_in_view(uint32_t x, uint32_t y, uint32_t size) {
    const int64_t across = int64_t{x} - size / 2;
    const int64_t down = int64_t{y} - size / 2;
    return 4 * (across * across + down * down) <= int64_t{size} * size;
}

}  // namespace beambroker::tomography
