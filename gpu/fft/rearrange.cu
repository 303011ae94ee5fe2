#include <algorithm>
#include <type_traits>
#include <utility>

#include "gpu/fft/rearrange.hpp"
#include "gpu/kernel.cuh"

namespace beambroker::fft {
namespace {

constexpr unsigned tile_side = 32;
constexpr unsigned tile_rows_at_once = 8;
constexpr unsigned threads = tile_side * tile_rows_at_once;

struct Axes {
    CopyAxis at[max_axes];
    unsigned count = 0;
};

struct Offsets {
    size_t from = 0;
    size_t to = 0;
};

/// Where the element is that comes `index`th along the axes from `first` on.
__device__ Offsets locate(const Axes& axes, unsigned first, size_t index) {
    Offsets offsets;
    for (unsigned axis = first; axis < axes.count; ++axis) {
        const size_t rest = axis + 1 < axes.count ? index / axes.at[axis].length : 0;
        const size_t position = index - rest * axes.at[axis].length;
        offsets.from += position * axes.at[axis].from_stride;
        offsets.to += position * axes.at[axis].to_stride;
        index = rest;
    }
    return offsets;
}

template <class To, class From, class Real>
__device__ To converted(From value, Real factor) {
    if constexpr (std::is_same_v<From, Real> && std::is_same_v<To, Real>) {
        return value * factor;
    } else if constexpr (std::is_same_v<From, Real>) {
        return {value * factor, 0};
    } else if constexpr (std::is_same_v<To, Real>) {
        return value.x * factor;
    } else {
        return {value.x * factor, value.y * factor};
    }
}

/// For arrays with the same fastest axis. A thread owns one element at a time.
template <class From, class To, class Real>
__global__ void copy_elements(const __grid_constant__ Axes axes, size_t size, const From* from, To* to, Real factor) {
    for (size_t index = gpu::thread_in_grid(); index < size; index += gpu::threads_in_grid()) {
        const Offsets offsets = locate(axes, 0, index);
        to[offsets.to] = converted<To>(from[offsets.from], factor);
    }
}

/// A block owns one square tile of the first two axes at a time. A warp reads it along the source's fastest axis and
/// writes it along the destination's.
template <class From, class To, class Real>
__global__ void copy_tiles(const __grid_constant__ Axes axes, size_t tiles, const From* from, To* to, Real factor) {
    __shared__ To tile[tile_side][tile_side + 1];
    const CopyAxis x = axes.at[0];
    const CopyAxis y = axes.at[1];
    const size_t across = (x.length + tile_side - 1) / tile_side;
    const size_t down = (y.length + tile_side - 1) / tile_side;
    const unsigned lane = threadIdx.x % tile_side;

    for (size_t index = blockIdx.x; index < tiles; index += gridDim.x) {
        const size_t left = index % across * tile_side;
        const size_t top = index / across % down * tile_side;
        const Offsets plane = locate(axes, 2, index / across / down);
        for (unsigned row = threadIdx.x / tile_side; row < tile_side; row += tile_rows_at_once) {
            if (left + row >= x.length || top + lane >= y.length) break;
            const size_t at = plane.from + (left + row) * x.from_stride + (top + lane) * y.from_stride;
            tile[row][lane] = converted<To>(from[at], factor);
        }
        __syncthreads();
        for (unsigned row = threadIdx.x / tile_side; row < tile_side; row += tile_rows_at_once) {
            if (left + lane >= x.length || top + row >= y.length) break;
            to[plane.to + (left + lane) * x.to_stride + (top + row) * y.to_stride] = tile[lane][row];
        }
        __syncthreads();
    }
}

struct Launch {
    const gpu::Stream& stream;
    const std::vector<CopyAxis>& axes;
    bool transposes;
    const void* from;
    void* to;
    double factor;

    template <class From, class To, class Real>
    void as() const {
        Axes list;
        size_t items = 1;
        for (const CopyAxis& axis : axes) {
            items *= transposes && list.count < 2 ? (axis.length + tile_side - 1) / tile_side : axis.length;
            list.at[list.count++] = axis;
        }
        const auto kernel = transposes ? copy_tiles<From, To, Real> : copy_elements<From, To, Real>;
        const unsigned blocks = gpu::blocks_for(stream, items, transposes ? 1 : threads, 32);
        kernel<<<blocks, threads, 0, stream.get()>>>(list, items, static_cast<const From*>(from), static_cast<To*>(to),
                                                     static_cast<Real>(factor));
        gpu::check_launch("rearranging an FFT's array");
    }

    template <class Real, class Complex>
    void in_precision(bool from_real, bool to_real) const {
        if (from_real) return to_real ? as<Real, Real, Real>() : as<Real, Complex, Real>();
        return to_real ? as<Complex, Real, Real>() : as<Complex, Complex, Real>();
    }
};

}  // namespace

Rearrangement::Rearrangement(std::vector<CopyAxis> axes, Element from, Element to) : from_{from}, to_{to} {
    std::erase_if(axes, [](const CopyAxis& axis) { return axis.length == 1; });
    std::sort(axes.begin(), axes.end(), [](const CopyAxis& a, const CopyAxis& b) { return a.to_stride < b.to_stride; });
    for (const CopyAxis& axis : axes) {
        // Axes that follow each other in both arrays are one, which saves a division for each element.
        if (!axes_.empty() && axis.from_stride == axes_.back().from_stride * axes_.back().length &&
            axis.to_stride == axes_.back().to_stride * axes_.back().length) {
            axes_.back().length *= axis.length;
        } else {
            axes_.push_back(axis);
        }
    }
    const auto fastest = std::min_element(
        axes_.begin(), axes_.end(), [](const CopyAxis& a, const CopyAxis& b) { return a.from_stride < b.from_stride; });
    transposes_ = fastest != axes_.begin();
    if (transposes_) std::swap(axes_[1], *fastest);
}

void Rearrangement::run(const gpu::Stream& stream, const void* from, void* to, double factor) const {
    const Launch launch{stream, axes_, transposes_, from, to, factor};
    if (from_ == Element::float64 || from_ == Element::complex128) {
        launch.in_precision<double, double2>(from_ == Element::float64, to_ == Element::float64);
    } else {
        launch.in_precision<float, float2>(from_ == Element::float32, to_ == Element::float32);
    }
}

}  // namespace beambroker::fft
