#include "analysis/tomography/recipe.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/tomography/angles.hpp"
#include "core/error.hpp"
#include "core/geometry.hpp"
#include "gpu/fft/fft.hpp"

namespace beambroker::tomography {
namespace {

constexpr uint32_t greatest_size = 8192;
constexpr double widest_blend_px = 64;

double window_at(Filter window, double frequency) {
    const double x = std::numbers::pi * frequency;
    switch (window) {
        case Filter::shepp_logan: return x == 0 ? 1 : std::sin(x) / x;
        case Filter::cosine: return std::cos(x);
        case Filter::hann: return 0.5 + 0.5 * std::cos(2 * x);
        case Filter::hamming: return 0.54 + 0.46 * std::cos(2 * x);
        default: return 1;
    }
}

/// The transform of the ramp's kernel. Samples of the ramp itself would shift the slice's mean.
std::vector<std::complex<double>> ramp(uint32_t length) {
    std::vector<double> kernel(length);
    kernel[0] = 0.25;
    for (uint32_t j = 1; j <= length / 2; j += 2)
        kernel[j] = kernel[length - j] = -1 / std::pow(std::numbers::pi * j, 2);
    std::vector<std::complex<double>> spectrum(length / 2 + 1);
    fft::Plan{{.shape = {length}, .element = fft::Element::float64}}.forward(kernel.data(), spectrum.data());
    return spectrum;
}

/// In a whole turn, a ray near the axis is seen twice and one beyond the nearer edge's mirror image only once. The two
/// weights of a ray add up to 1, and fall smoothly to 0 at that edge.
std::vector<float> redundancy_weights(uint32_t width, double axis_px) {
    const double towards_far_edge = 2 * axis_px < width - 1 ? 1 : -1;
    const double overlap = std::max(std::min(axis_px, width - 1 - axis_px), 0.5);
    const double blend = std::min(overlap, widest_blend_px);
    std::vector<float> weights(width);
    for (uint32_t column = 0; column < width; ++column) {
        const double from_axis = (column - axis_px) * towards_far_edge;
        const double along = std::clamp((std::abs(from_axis) - overlap) / blend + 1, 0.0, 1.0);
        weights[column] =
            static_cast<float>(0.5 + std::copysign(0.25 * (1 - std::cos(std::numbers::pi * along)), from_axis));
    }
    return weights;
}

}  // namespace

uint32_t quick_length(uint32_t least) {
    const uint32_t step = std::max(std::bit_floor(least) / 4, 2U);
    return (least + step - 1) / step * step;
}

Recipe::Recipe(uint32_t columns, std::span<const double> angles_rad, double axis_px, Filter window,
               std::optional<uint32_t> wanted_size)
    : width{columns} {
    if (axis_px < 0 || axis_px > width - 1)
        fail("the rotation axis at column {} is outside the {} columns", axis_px, width);
    const double off_centre = std::abs(axis_px - (width - 1) / 2.0);
    // An axis far off the middle is so on purpose, and then a missing wedge does less harm than a missing half.
    const bool offset = off_centre > width / 8.0;
    const double turned_rad = covered_rad(angles_rad, whole_turn);
    const bool seen_twice = off_centre > 0.02 * width && turned_rad > (offset ? 0.75 : 0.999) * whole_turn;
    covered_deg = degrees(seen_twice ? turned_rad / 2 : covered_rad(angles_rad, half_turn));
    const auto all_seen = static_cast<uint32_t>(2 * std::ceil(width / 2.0 + off_centre));
    size = wanted_size.value_or(seen_twice && offset ? all_seen : width);
    if (size > greatest_size)
        fail("a slice of {} pixels is wider than {}; set analysis.tomography.size_px", size, greatest_size);
    padded = quick_length(std::max({2 * width, 2 * size, seen_twice ? 2 * all_seen : 0}));

    weights = seen_twice ? redundancy_weights(width, axis_px) : std::vector<float>(width, 1);
    for (const double share : angular_shares(angles_rad, seen_twice ? whole_turn : half_turn))
        shares.push_back(static_cast<float>(share));
    for (const double angle : angles_rad) {
        directions.insert(directions.end(), {static_cast<float>(std::sin(angle)), static_cast<float>(std::cos(angle))});
    }
    for (const std::complex<double> height : ramp(padded)) {
        const double frequency = static_cast<double>(filter.size()) / padded;
        const double halves = filter.empty() || filter.size() == padded / 2 ? 1 : 2;
        filter.emplace_back(halves / padded * height.real() * window_at(window, frequency) *
                            std::polar(1.0, whole_turn * frequency * axis_px));
    }
}

nufft::Spec Recipe::gridding() const {
    // The noise of any real scan is far above the tolerance.
    return {.shape = {size, size}, .tolerance = 1e-4};
}

}  // namespace beambroker::tomography
