#include "analysis/nufft/geometry.hpp"

#include <algorithm>

#include "analysis/nufft/window.hpp"
#include "gpu/fft/spec.hpp"

namespace beambroker::nufft {

Geometry::Geometry(const Layout& layout)
    : dimensions{static_cast<uint32_t>(layout.dimensions())},
      width{layout.width},
      batch{layout.batch},
      cells{layout.grid_size / layout.batch} {
    for (size_t listed = 0; listed < dimensions; ++listed) {
        const size_t axis = first_axis() + listed;
        widths[axis] = width;
        modes[axis] = static_cast<uint32_t>(layout.shape[layout.axes[listed]]);
        fine[axis] = static_cast<uint32_t>(layout.fine_shape[listed]);
        block[axis] = static_cast<uint32_t>(layout.block[listed]);
        blocks[axis] = (fine[axis] - 1) / block[axis] + 1;
        mode_strides[axis] = fft::strides_of(layout.shape)[layout.axes[listed]];
    }
    node_stride = fft::strides_of(layout.values_shape(1))[std::ranges::min(layout.axes)];
}

std::vector<size_t> mode_starts_of(const Layout& layout) {
    const std::vector<size_t> strides = fft::strides_of(layout.shape);
    std::vector<size_t> starts{0};
    starts.reserve(layout.batch);
    for (size_t axis = layout.shape.size(); axis-- > 0;) {
        if (std::ranges::count(layout.axes, axis) > 0) continue;
        const size_t inner = starts.size();
        for (size_t i = inner; i < inner * layout.shape[axis]; ++i) starts.push_back(starts[i - inner] + strides[axis]);
    }
    return starts;
}

template <class Real>
WindowTables<Real>::WindowTables(const Layout& layout) : pitch{(layout.width + lanes - 1) / lanes * lanes} {
    const WindowShape shape{layout.window, layout.width, layout.sigma};
    const auto fill = [&](uint32_t count, const auto& value) {
        rows.resize(size_t{count} * pitch);
        for (uint32_t row = 0; row < count; ++row) {
            for (uint32_t cell = 0; cell < layout.width; ++cell)
                rows[row * pitch + cell] = static_cast<Real>(value(row, cell));
        }
    };
    if (layout.precompute == Precompute::table) {
        constexpr double steps = WindowView<Real>::steps;
        fill(WindowView<Real>::steps + 1,
             [&](uint32_t row, uint32_t cell) { return shape.at(row / steps + cell - layout.width / 2.0); });
    } else {
        const std::vector<double> coefficients = shape.polynomials(most_powers);
        powers = static_cast<uint32_t>(coefficients.size() / layout.width);
        fill(powers, [&](uint32_t row, uint32_t cell) { return coefficients[row * layout.width + cell]; });
    }

    const Geometry geometry{layout};
    for (uint32_t axis = 0; axis < max_dimensions; ++axis) {
        const std::vector<double> factors = axis < geometry.first_axis()
                                                ? std::vector{1.0}
                                                : shape.corrections(geometry.modes[axis], geometry.fine[axis]);
        corrections[axis].assign(factors.begin(), factors.end());
    }
}

template struct WindowTables<float>;
template struct WindowTables<double>;

}  // namespace beambroker::nufft
