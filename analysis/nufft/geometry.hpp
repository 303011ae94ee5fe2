#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "analysis/nufft/spec.hpp"
#include "core/host_device.hpp"

/// What the CPU and the GPU engine have in common.
namespace beambroker::nufft {

/// Every transform is taken to have three axes, the last being the fastest. Those that it lacks come first, and have
/// one mode, one cell and a window that is one cell wide.
template <class T>
using PerAxis = std::array<T, max_dimensions>;

BB_HOST_DEVICE inline uint32_t wrapped(uint32_t cell, uint32_t fine) {
    return cell < fine ? cell : cell - fine;
}

/// Also false for NaN.
template <class Real>
BB_HOST_DEVICE bool is_coordinate(Real coordinate) {
    return std::abs(coordinate) <= Real{0.5};
}

/// A node along one axis: the first cell under its window, and how far that is from the window's edge.
template <class Real>
struct Place {
    uint32_t cell = 0;
    Real offset = 0;
};

/// The offset is rounded only once it is small, so the phases are as good on a long axis as on a short one.
template <class Real>
BB_HOST_DEVICE Place<Real> place_of(Real coordinate, uint32_t fine, uint32_t width) {
    const double half = 0.5 * width;
    const auto wide = static_cast<double>(coordinate);
    const double first = std::ceil(wide * fine - half);
    const auto cell = static_cast<int32_t>(first);
    return {static_cast<uint32_t>(cell) + (cell < 0 ? fine : 0),
            static_cast<Real>(std::fma(-wide, static_cast<double>(fine), first + half))};
}

struct Geometry {
    explicit Geometry(const Layout& layout);

    uint32_t dimensions;
    uint32_t width;
    PerAxis<uint32_t> widths{1, 1, 1};
    PerAxis<uint32_t> modes{1, 1, 1};
    PerAxis<uint32_t> fine{1, 1, 1};
    PerAxis<uint32_t> block{1, 1, 1};
    PerAxis<uint32_t> blocks{1, 1, 1};
    PerAxis<size_t> mode_strides{};
    size_t batch;
    size_t cells;            ///< of one fine grid
    size_t node_stride = 1;  ///< among the values

    BB_HOST_DEVICE uint32_t first_axis() const { return static_cast<uint32_t>(max_dimensions) - dimensions; }
    BB_HOST_DEVICE uint32_t block_count() const { return blocks[0] * blocks[1] * blocks[2]; }
    BB_HOST_DEVICE uint32_t footprint() const { return widths[0] * widths[1] * widths[2]; }

    template <class Real>
    BB_HOST_DEVICE Place<Real> place(const Real* node, uint32_t axis) const {
        return axis < first_axis() ? Place<Real>{} : place_of(node[axis - first_axis()], fine[axis], width);
    }

    template <class Real>
    BB_HOST_DEVICE uint32_t block_of(const Real* node) const {
        uint32_t index = 0;
        for (uint32_t axis = 0; axis < max_dimensions; ++axis)
            index = index * blocks[axis] + place(node, axis).cell / block[axis];
        return index;
    }

    BB_HOST_DEVICE PerAxis<uint32_t> origin_of(uint32_t index) const {
        return {index / (blocks[1] * blocks[2]) * block[0], index / blocks[2] % blocks[1] * block[1],
                index % blocks[2] * block[2]};
    }

    /// A block's tile is all the cells that its nodes reach. It may wrap round the grid's end, once.
    BB_HOST_DEVICE uint32_t tile_length(uint32_t axis, uint32_t origin = 0) const {
        return (block[axis] < fine[axis] - origin ? block[axis] : fine[axis] - origin) + widths[axis] - 1;
    }

    BB_HOST_DEVICE uint32_t row_start(uint32_t z, uint32_t y) const {
        return (wrapped(z, fine[0]) * fine[1] + wrapped(y, fine[1])) * fine[2];
    }

    BB_HOST_DEVICE uint32_t cell_of_mode(uint32_t axis, uint32_t index) const {
        return wrapped(index + fine[axis] - modes[axis] / 2, fine[axis]);
    }

    /// Where the first value of a member of the batch is.
    BB_HOST_DEVICE size_t values_start(size_t member, size_t nodes) const {
        return member / node_stride * node_stride * nodes + member % node_stride;
    }
};

/// Where the first mode of each member of the batch is.
std::vector<size_t> mode_starts_of(const Layout& layout);

/// The window as the engines use it, in the memory of either processor.
template <class Real>
struct WindowView {
    static constexpr uint32_t steps = sizeof(Real) == 4 ? 64 : 2048;

    const Real* rows;  ///< of coefficients, the lowest power first; or of values, at offsets 0, 1/steps … 1
    uint32_t pitch;
    uint32_t powers;  ///< 0 for a table

    BB_HOST_DEVICE Real weight(uint32_t cell, Real offset) const {
        if (powers == 0) return from_table(cell, offset);
        Real sum = 0;
        for (uint32_t power = powers; power-- > 0;) sum = sum * (2 * offset - 1) + rows[power * pitch + cell];
        return sum;
    }

    /// The cubic through four rows: a straight line would need millions of rows in double precision.
    BB_HOST_DEVICE Real from_table(uint32_t cell, Real offset) const {
        const auto below = static_cast<int32_t>(offset * steps);
        const uint32_t first = below < 1                    ? 0
                               : below > int32_t{steps} - 2 ? steps - 3
                                                            : static_cast<uint32_t>(below - 1);
        const Real x = offset * steps - static_cast<Real>(first);
        const Real* values = rows + size_t{first} * pitch + cell;
        return (x - 1) * (x - 2) * (x * values[size_t{3} * pitch] - (x - 3) * values[0]) / 6 +
               x * (x - 3) * ((x - 2) * values[pitch] - (x - 1) * values[size_t{2} * pitch]) / 2;
    }
};

template <class Real>
struct WindowTables {
    static constexpr uint32_t most_powers = sizeof(Real) == 4 ? 10 : 20;
    /// A row is whole vectors of this many values, with zeros after the window's width.
    static constexpr uint32_t lanes = 32 / sizeof(Real);

    explicit WindowTables(const Layout& layout);

    uint32_t pitch;
    uint32_t powers = 0;
    std::vector<Real> rows;
    PerAxis<std::vector<Real>> corrections;  ///< for each mode
};

}  // namespace beambroker::nufft
