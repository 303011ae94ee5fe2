#include <algorithm>
#include <cmath>
#include <numbers>

#include "analysis/scmos/ncs.hpp"
#include "core/error.hpp"

namespace beambroker::ncs {
namespace {

using std::numbers::pi;

/// Calls `value(x, y)` for each frequency, in cycles per tile. Zero frequency is drawn in the middle.
template <class Value>
std::vector<double> draw(uint32_t side, const Value& value) {
    const int half = static_cast<int>(side) / 2;
    std::vector<double> mask;
    mask.reserve(size_t{side} * side);
    for (int y = -half; y < half; ++y) {
        for (int x = -half; x < half; ++x) mask.push_back(value(x, y));
    }
    return mask;
}

/// The frequencies, in 1/µm, between which the mask rises from 0 to 1.
std::pair<double, double> ramp_of(const Options& options) {
    for (const auto& [name, value] : {std::pair{"pixel size", options.pixel_um},
                                      {"numerical aperture", options.numerical_aperture},
                                      {"wavelength", options.wavelength_um}}) {
        if (!(value > 0 && std::isfinite(value))) fail("this mask needs a positive {}, not {}", name, value);
    }
    const double unit = options.numerical_aperture / options.wavelength_um;
    if (options.mask == MaskKind::otf_weighted) return {0, 5.6 * unit};
    if (options.mask == MaskKind::noise_only) return {2 * unit, 3 * unit};

    const double corner = 1 / (options.pixel_um * std::numbers::sqrt2);
    const double start = options.adjustable_start * unit;
    if (!(start >= 0 && start < corner)) {
        fail("the adjustable mask's start must be from 0 to below {:.4g}, the corner of the spectrum, not {}",
             corner / unit, options.adjustable_start);
    }
    if (!(options.adjustable_height > 0 && options.adjustable_height <= 1)) {
        fail("the adjustable mask's height must be above 0 and at most 1, not {}", options.adjustable_height);
    }
    return {start, start + pi * (corner - start) / std::acos(1 - 2 * options.adjustable_height)};
}

std::vector<double> optical_mask(const Options& options) {
    const std::pair<double, double> ramp = ramp_of(options);
    return draw(options.tile_px, [&](int x, int y) {
        const double frequency = std::hypot(x, y) / (options.tile_px * options.pixel_um);
        return 0.5 * (1 - std::cos(pi * std::clamp((frequency - ramp.first) / (ramp.second - ramp.first), 0.0, 1.0)));
    });
}

/// Its width is 3/16 cycles per pixel at any size of tile.
std::vector<double> gaussian_mask(uint32_t side) {
    const auto dip = [](double x, double y) { return 1 - std::exp(-(x * x + y * y) / 9); };
    return draw(side, [&](int x, int y) { return dip(16.0 * x / side, 16.0 * y / side) / dip(8, 8); });
}

std::vector<double> custom_mask(const Options& options) {
    if (!options.custom_mask) fail("the mask is to be a custom one, but none is given");
    const PixelMap& mask = *options.custom_mask;
    const uint32_t side = options.tile_px;
    if (mask.width != side || mask.height != side || mask.values.size() != size_t{side} * side) {
        fail("the mask {} is {} x {}, but a tile is {} x {}", mask.source, mask.width, mask.height, side, side);
    }
    for (size_t i = 0; i < mask.values.size(); ++i) {
        if (mask.values[i] >= 0 && mask.values[i] <= 1) continue;
        fail("the mask {} has {} at row {}, column {}; it must be from 0 to 1", mask.source, mask.values[i], i / side,
             i % side);
    }
    return {mask.values.begin(), mask.values.end()};
}

}  // namespace

std::vector<float> penalty_of(const Options& options) {
    const size_t side = options.tile_px;
    const std::vector<double> mask = options.mask == MaskKind::custom     ? custom_mask(options)
                                     : options.mask == MaskKind::gaussian ? gaussian_mask(options.tile_px)
                                                                          : optical_mask(options);
    const auto square = [&](size_t x, size_t y) {
        const double value = mask[(y + side / 2) % side * side + (x + side / 2) % side];
        return value * value;
    };
    // A real tile has the same power at opposite frequencies, so their mean leaves the cost as it is.
    std::vector<float> penalty(mask.size());
    for (size_t y = 0; y < side; ++y) {
        for (size_t x = 0; x < side; ++x) {
            penalty[y * side + x] = static_cast<float>((square(x, y) + square(side - x, side - y)) / 2);
        }
    }
    if (std::ranges::max(penalty) > 0) return penalty;
    if (options.mask == MaskKind::custom) fail("the mask {} is 0 everywhere", options.custom_mask->source);
    fail("the mask is 0 everywhere: pixels of {} µm record no frequency beyond the optical limit, {:.4g} per µm",
         options.pixel_um, 2 * options.numerical_aperture / options.wavelength_um);
}

}  // namespace beambroker::ncs
