#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "core/pixel_map.hpp"

namespace beambroker::ncs {

/// The only size of tile that the GPU has.
constexpr uint32_t gpu_tile_px = 16;

enum class MaskKind { otf_weighted, noise_only, adjustable, gaussian, custom };

struct Options {
    uint32_t tile_px = gpu_tile_px;  ///< even, from 4 to 1024

    MaskKind mask = MaskKind::otf_weighted;
    // The first three kinds of mask need these three.
    double pixel_um = 0;  ///< in the object plane
    double numerical_aperture = 0;
    double wavelength_um = 0;
    double adjustable_start = 1;     ///< where that mask leaves 0, in units of NA / wavelength
    double adjustable_height = 0.7;  ///< its value at the corner of the spectrum
    /// For `custom`: a tile's size, with zero frequency at row and column `tile_px / 2`. 0 keeps a frequency.
    PixelMapPtr custom_mask;

    double alpha = 0.2;
    /// Each tile then divides alpha by its brightness: its mean in electrons plus its readout variance.
    bool scale_alpha = false;
    double tolerance = 1e-4;
    uint32_t max_iterations = 200;  ///< from 1 to 65535
    /// In ADU per electron. Lower gains are raised to it. Without it, the floor is half the median gain.
    std::optional<double> min_gain;

    bool operator==(const Options&) const = default;
};

/// One number for all pixels, or a map of the frame's size. A pixel that is not finite in any map is invalid.
using PerPixel = std::variant<double, PixelMapPtr>;

}  // namespace beambroker::ncs
