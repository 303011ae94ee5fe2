#include "core/distortion.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"

namespace beambroker {
namespace {

constexpr size_t spline_order = 4;

/// The four B-splines that are not 0 at a place.
struct BasisSplines {
    size_t first;
    std::array<double, spline_order> values{1};

    /// By the recurrence of Cox and de Boor.
    BasisSplines(const std::vector<double>& knots, double at) {
        const auto inner_end = knots.end() - spline_order;
        at = std::clamp(at, knots[spline_order - 1], *inner_end);
        const auto above =
            static_cast<size_t>(std::upper_bound(knots.begin() + spline_order, inner_end, at) - knots.begin());
        first = above - spline_order;
        for (size_t degree = 1; degree < spline_order; ++degree) {
            double carried = 0;
            for (size_t i = 0; i < degree; ++i) {
                const double high = knots[above + i];
                const double low = knots[above + i - degree];
                const double share = high > low ? values[i] / (high - low) : 0;
                values[i] = carried + (high - at) * share;
                carried = (at - low) * share;
            }
            values[degree] = carried;
        }
    }
};

}  // namespace

void Spline::check() const {
    const auto is_finite = [](double value) { return std::isfinite(value); };
    for (const std::vector<double>* knots : {&knots_x, &knots_y}) {
        if (knots->size() < 2 * spline_order || !std::ranges::all_of(*knots, is_finite) ||
            !std::ranges::is_sorted(*knots))
            fail("a spline needs at least {} knots each way, in rising order", 2 * spline_order);
    }
    const size_t needed = (knots_x.size() - spline_order) * (knots_y.size() - spline_order);
    if (coefficients.size() != needed || !std::ranges::all_of(coefficients, is_finite))
        fail("a spline with these knots needs {} coefficients, but has {}", needed, coefficients.size());
}

double Spline::at(double x, double y) const {
    const BasisSplines across{knots_x, x};
    const BasisSplines down{knots_y, y};
    const size_t stride = knots_y.size() - spline_order;
    double value = 0;
    for (size_t i = 0; i < spline_order; ++i) {
        for (size_t j = 0; j < spline_order; ++j)
            value += across.values[i] * down.values[j] * coefficients[(across.first + i) * stride + down.first + j];
    }
    return value;
}

PixelPosition Distortion::pixel_at(PixelPosition place) const {
    constexpr int most_steps = 30;
    PixelPosition pixel = place;
    for (int step = 0; step < most_steps; ++step) {
        const PixelPosition seen = undistorted(pixel);
        pixel = {pixel.x + place.x - seen.x, pixel.y + place.y - seen.y};
        if (std::abs(place.x - seen.x) + std::abs(place.y - seen.y) < 1e-4) break;
    }
    return pixel;
}

Distortion Distortion::binned(double across, double down) const {
    const auto scaled = [&](Spline spline, double factor) {
        for (double& knot : spline.knots_x) knot /= across;
        for (double& knot : spline.knots_y) knot /= down;
        for (double& coefficient : spline.coefficients) coefficient /= factor;
        return spline;
    };
    return {scaled(along_x, across), scaled(along_y, down)};
}

}  // namespace beambroker
