#include "gpu/fft/spec.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "core/error.hpp"

namespace beambroker::fft {
namespace {

constexpr size_t max_transformed_axes = 3;
/// Beyond any memory, and far enough from 2^63 that no count of bytes overflows.
constexpr size_t max_elements = size_t{1} << 44;

bool is_real(Element element) {
    return element == Element::float32 || element == Element::float64;
}

Element complex_form(Element element) {
    if (!is_real(element)) return element;
    return element == Element::float32 ? Element::complex64 : Element::complex128;
}

size_t checked_size(const std::vector<size_t>& shape) {
    if (shape.empty()) fail("the shape has no axes");
    if (shape.size() > max_axes) fail("the shape has more than {} axes", max_axes);
    size_t size = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == 0) fail("axis {} has length 0", axis);
        if (shape[axis] > max_elements / size) fail("the array is too large");
        size *= shape[axis];
    }
    return size;
}

std::vector<size_t> checked_axes(const Spec& spec) {
    const auto rank = static_cast<int>(spec.shape.size());
    std::vector<size_t> axes;
    for (const int listed : spec.axes) {
        if (listed < -rank || listed >= rank) fail("there is no axis {}", listed);
        const auto axis = static_cast<size_t>(listed < 0 ? listed + rank : listed);
        if (std::ranges::count(axes, axis) > 0) fail("axis {} is listed twice", axis);
        axes.push_back(axis);
    }
    if (axes.empty()) {
        axes.resize(spec.shape.size());
        std::iota(axes.begin(), axes.end(), 0);
    }
    if (axes.size() > max_transformed_axes) {
        fail("{} axes would be transformed; list at most {}", axes.size(), max_transformed_axes);
    }
    return axes;
}

}  // namespace

const char* name_of(Element element) {
    return std::array{"float32", "float64", "complex64", "complex128"}.at(static_cast<size_t>(element));
}

size_t size_of(Element element) {
    return std::array<size_t, 4>{4, 8, 8, 16}.at(static_cast<size_t>(element));
}

const char* name_of(Scaling scaling) {
    return std::array{"rescale", "ortho", "none"}.at(static_cast<size_t>(scaling));
}

Layout::Layout(const Spec& spec)
    : shape{spec.shape},
      spectrum_shape{spec.shape},
      element{spec.element},
      spectrum_element{complex_form(spec.element)},
      real{is_real(spec.element)},
      half{real && spec.r2c} {
    with_context("FFT of " + describe(spec), [&] {
        signal_size = checked_size(shape);
        axes = checked_axes(spec);
    });
    if (half) spectrum_shape[axes.back()] = shape[axes.back()] / 2 + 1;
    spectrum_size = checked_size(spectrum_shape);

    double points = 1;
    for (const size_t axis : axes) points *= static_cast<double>(shape[axis]);
    if (spec.scaling == Scaling::rescale) inverse_scale = 1 / points;
    if (spec.scaling == Scaling::ortho) forward_scale = inverse_scale = 1 / std::sqrt(points);
}

bool Layout::transforms(size_t axis) const {
    return std::ranges::count(axes, axis) > 0;
}

std::vector<size_t> strides_of(const std::vector<size_t>& shape) {
    std::vector<size_t> strides(shape.size(), 1);
    for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
    return strides;
}

std::string describe(const Spec& spec) {
    const std::string axes = spec.axes.empty() ? "all axes" : fmt::format("axes [{}]", fmt::join(spec.axes, ", "));
    return fmt::format("{} [{}]{}, {}, {}", name_of(spec.element), fmt::join(spec.shape, ", "),
                       is_real(spec.element) && spec.r2c ? ", r2c" : "", axes, name_of(spec.scaling));
}

}  // namespace beambroker::fft
