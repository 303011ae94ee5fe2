#include "analysis/nufft/spec.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/format.h>
#include <unistd.h>

#include "analysis/nufft/window.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "gpu/fft/spec.hpp"

namespace beambroker::nufft {
namespace {

/// The engines count the cells of one grid in 32 bits.
constexpr double most_cells = 1U << 31;
constexpr size_t most_blocks = size_t{1} << 26;
constexpr size_t most_grid_size = size_t{1} << 44;

template <class Choice, size_t count>
Choice parse(std::string_view name, const std::array<Choice, count>& choices, const char* what) {
    std::vector<std::string> names;
    for (const Choice choice : choices) {
        if (lower_case(trim(name)) == name_of(choice)) return choice;
        names.emplace_back(name_of(choice));
    }
    fail("unknown {} \"{}\"; the valid names are {}", what, printable(name), join(names, ", "));
}

/// The window's own error adds up over the axes, with a tenth more for its polynomials or its table.
double error_bound_of(const WindowShape& shape, const Layout& layout) {
    const auto dimensions = static_cast<double>(layout.dimensions());
    const double epsilon =
        layout.is_double ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
    return std::expm1(dimensions * std::log1p(1.1 * shape.error())) +
           2 * epsilon * std::pow(shape.magnification(), dimensions);
}

void take_width(Layout& layout, double m) {
    if (!(m >= 1 && 2 * m <= max_width) || 2 * m != std::round(2 * m))
        fail("m is {}, but must be a multiple of 0.5 from 1 to {}", m, max_width / 2);
    layout.width = static_cast<unsigned>(2 * m);
    const WindowShape shape{layout.window, layout.width, layout.sigma};
    layout.error_bound = error_bound_of(shape, layout);
    // A narrow window is coarse, as was asked for. A wide one that is no better has lost its outer modes to rounding.
    if (!(layout.error_bound < 1) && layout.width > 8)
        fail("with m = {} and sigma = {} the outer modes would have no correct digit", m, layout.sigma);
}

void find_width(Layout& layout, double tolerance) {
    if (!(tolerance > 0 && tolerance < 1)) fail("the tolerance is {}, but must be between 0 and 1", tolerance);
    double best = 1;
    for (layout.width = 2; layout.width <= max_width; ++layout.width) {
        layout.error_bound = error_bound_of({layout.window, layout.width, layout.sigma}, layout);
        if (layout.error_bound <= tolerance) return;
        best = std::min(best, layout.error_bound);
    }
    fail("a tolerance of {} is out of reach: in {}, the {} window with sigma = {} gives {:.1e} at best", tolerance,
         layout.is_double ? "double" : "float", name_of(layout.window), layout.sigma, best);
}

/// Even, and with no prime factor above 5, since such FFTs are the quickest.
size_t smooth_length(double least) {
    for (auto length = 2 * static_cast<size_t>(std::ceil(least / 2));; length += 2) {
        size_t rest = length;
        for (const size_t factor : {2, 3, 5}) {
            while (rest % factor == 0) rest /= factor;
        }
        if (rest == 1) return length;
    }
}

void choose_fine_shape(Layout& layout) {
    double cells = 1;
    for (const size_t axis : layout.axes) {
        const double least = std::max(layout.sigma * static_cast<double>(layout.shape[axis]), 2.0 * layout.width);
        layout.fine_shape.push_back(smooth_length(std::min(least, most_cells)));
        cells *= static_cast<double>(layout.fine_shape.back());
    }
    if (cells >= most_cells) fail("the fine grid would have 2^31 cells or more");
    if (layout.batch > most_grid_size / static_cast<size_t>(cells)) fail("the batch is too large");
    layout.grid_size = layout.batch * static_cast<size_t>(cells);
}

std::vector<size_t> usual_block(size_t dimensions, bool on_device) {
    if (dimensions == 1) return {size_t{on_device ? 256U : 1024U}};
    if (dimensions == 2) return on_device ? std::vector<size_t>{16, 48} : std::vector<size_t>{32, 32};
    return {8, 8, size_t{on_device ? 8U : 16U}};
}

void choose_block(Layout& layout, const std::vector<size_t>& wanted, bool on_device) {
    layout.block = wanted.empty() ? usual_block(layout.dimensions(), on_device) : wanted;
    if (layout.block.size() != layout.dimensions() || std::ranges::count(layout.block, 0) > 0) {
        fail("the block is {}, but needs a length above 0 for each axis of the fine grid, {}", describe(wanted),
             describe(layout.fine_shape));
    }
    size_t blocks = 1;
    for (size_t axis = 0; axis < layout.dimensions(); ++axis) {
        layout.block[axis] = std::min(layout.block[axis], layout.fine_shape[axis]);
        blocks *= (layout.fine_shape[axis] - 1) / layout.block[axis] + 1;
    }
    if (blocks > most_blocks) {
        fail("the fine grid, {}, has more than 2^26 blocks of {}", describe(layout.fine_shape), describe(layout.block));
    }
}

}  // namespace

const char* name_of(Window window) {
    return std::array{"kaiser_bessel", "kaiser_bessel_rev", "cosh_type", "exp_sqrt", "gauss", "spline"}.at(
        static_cast<size_t>(window));
}

const char* name_of(Precompute precompute) {
    return std::array{"polynomial", "table", "tensor", "full"}.at(static_cast<size_t>(precompute));
}

Window parse_window(std::string_view name) {
    return parse(name, all_windows, "window");
}

Precompute parse_precompute(std::string_view name) {
    return parse(name, all_precomputes, "precomputation");
}

Layout::Layout(const Spec& spec, bool in_double, bool on_device)
    : shape{spec.shape}, is_double{in_double}, window{spec.window}, precompute{spec.precompute}, sigma{spec.sigma} {
    const fft::Layout modes = with_context("non-uniform", [&] {
        const fft::Element element = in_double ? fft::Element::complex128 : fft::Element::complex64;
        return fft::Layout{{.shape = shape, .element = element, .axes = spec.axes, .scaling = fft::Scaling::none}};
    });
    axes = modes.axes;
    batch = modes_size = modes.signal_size;
    for (const size_t axis : axes) batch /= shape[axis];

    with_context("NUFFT of " + describe(shape), [&] {
        if (!(sigma > 1 && sigma <= 8)) fail("sigma is {}, but must be above 1 and at most 8", sigma);
        if (spec.m && spec.tolerance) fail("give a tolerance or m, not both");
        if (spec.m) {
            take_width(*this, *spec.m);
        } else {
            find_width(*this, spec.tolerance.value_or(in_double ? 1e-9 : 1e-5));
        }
        choose_fine_shape(*this);
        choose_block(*this, spec.block, on_device);
    });
}

std::vector<size_t> Layout::values_shape(size_t nodes) const {
    std::vector<size_t> lengths;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (axis == std::ranges::min(axes)) lengths.push_back(nodes);
        if (std::ranges::count(axes, axis) == 0) lengths.push_back(shape[axis]);
    }
    return lengths;
}

bool fits_in_memory(double bytes) {
    return bytes <= static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

std::string describe(const std::vector<size_t>& shape) {
    return fmt::format("[{}]", fmt::join(shape, ", "));
}

}  // namespace beambroker::nufft
