#include "analysis/nufft/tile_simd.hpp"

#include "core/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analysis/nufft/tile_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace beambroker::nufft::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// A lane owns a cell of a row under the window.
template <class Real>
using Tag = hn::CappedTag<Real, WindowTables<Real>::lanes>;

template <class Real>
void weigh_all(const WindowView<Real> window, std::span<const Real> offsets, Real* weights) {
    const Tag<Real> tag;
    for (const Real offset : offsets) {
        if (window.powers == 0) {
            for (uint32_t cell = 0; cell < window.pitch; ++cell) weights[cell] = window.from_table(cell, offset);
        } else {
            const auto x = hn::Set(tag, 2 * offset - 1);
            for (size_t cell = 0; cell < window.pitch; cell += hn::Lanes(tag)) {
                auto sum = hn::Zero(tag);
                for (size_t power = window.powers; power-- > 0;)
                    sum = hn::MulAdd(sum, x, hn::LoadU(tag, window.rows + power * window.pitch + cell));
                hn::StoreU(sum, tag, weights + cell);
            }
        }
        weights += window.pitch;
    }
}

/// Calls `visit(place in the tile, weights)` for each vector of cells under a node's window.
template <class Real, class Visit>
HWY_INLINE void under_window(const Tile<Real>& tile, const Geometry& geometry, const Run<Real>& run, size_t node,
                             const Visit& visit) {
    const Tag<Real> tag;
    const size_t planes = geometry.widths[0];
    const size_t rows = geometry.widths[1];
    const size_t dimensions = geometry.dimensions;
    const Real* const weights = run.weights + node * (run.full ? planes * rows : dimensions) * run.pitch;
    for (size_t x = 0; x < geometry.width; x += hn::Lanes(tag)) {
        for (size_t z = 0; z < planes; ++z) {
            const size_t start = run.corners[node] + z * tile.plane_pitch + x;
            if (run.full || dimensions == 1) {
                for (size_t y = 0; y < rows; ++y)
                    visit(start + y * tile.row_pitch, hn::LoadU(tag, weights + (z * rows + y) * run.pitch + x));
                continue;
            }
            const Real* const along_y = weights + (dimensions - 2) * run.pitch;
            const auto along_x = hn::LoadU(tag, along_y + run.pitch + x) * hn::Set(tag, planes > 1 ? weights[z] : 1);
            for (size_t y = 0; y < rows; ++y) visit(start + y * tile.row_pitch, along_x * hn::Set(tag, along_y[y]));
        }
    }
}

template <class Real>
void spread_all(const Tile<Real> tile, const Geometry geometry, const Run<Real> run, const std::complex<Real>* values) {
    const Tag<Real> tag;
    for (size_t node = 0; node < run.corners.size(); ++node) {
        const auto real = hn::Set(tag, values[node].real());
        const auto imaginary = hn::Set(tag, values[node].imag());
        under_window(tile, geometry, run, node, [&](size_t at, auto weights) HWY_ATTR {
            hn::StoreU(hn::MulAdd(weights, real, hn::LoadU(tag, tile.real + at)), tag, tile.real + at);
            hn::StoreU(hn::MulAdd(weights, imaginary, hn::LoadU(tag, tile.imaginary + at)), tag, tile.imaginary + at);
        });
    }
}

template <class Real>
void interpolate_all(const Tile<Real> tile, const Geometry geometry, const Run<Real> run, std::complex<Real>* values) {
    const Tag<Real> tag;
    for (size_t node = 0; node < run.corners.size(); ++node) {
        auto real = hn::Zero(tag);
        auto imaginary = hn::Zero(tag);
        under_window(tile, geometry, run, node, [&](size_t at, auto weights) HWY_ATTR {
            real = hn::MulAdd(weights, hn::LoadU(tag, tile.real + at), real);
            imaginary = hn::MulAdd(weights, hn::LoadU(tag, tile.imaginary + at), imaginary);
        });
        values[node] = {hn::GetLane(hn::SumOfLanes(tag, real)), hn::GetLane(hn::SumOfLanes(tag, imaginary))};
    }
}

TileCode<float> float_code() {
    return {weigh_all<float>, spread_all<float>, interpolate_all<float>};
}

TileCode<double> double_code() {
    return {weigh_all<double>, spread_all<double>, interpolate_all<double>};
}

}  // namespace
}  // namespace beambroker::nufft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker::nufft {

HWY_EXPORT(float_code);
HWY_EXPORT(double_code);

template <>
TileCode<float> tile_code() {
    return HWY_DYNAMIC_DISPATCH(float_code)();
}

template <>
TileCode<double> tile_code() {
    return HWY_DYNAMIC_DISPATCH(double_code)();
}

}  // namespace beambroker::nufft
#endif
