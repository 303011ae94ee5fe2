#pragma once

#include <complex>
#include <span>

#include "analysis/nufft/geometry.hpp"

namespace beambroker::nufft {

/// A block's cells, with the real and the imaginary parts apart. A row has room for a window's whole vectors.
template <class Real>
struct Tile {
    Real* real;
    Real* imaginary;
    size_t row_pitch;
    size_t plane_pitch;
};

/// Some nodes of one block.
template <class Real>
struct Run {
    std::span<const size_t> corners;  ///< where each one's window starts in the tile
    /// For each node, rows of `pitch` values: one for each axis, or if `full` one for each row under the window.
    const Real* weights;
    uint32_t pitch;
    bool full;
};

/// They take copies, since for all that the compiler knows a vector's store could change what a reference refers to.
template <class Real>
struct TileCode {
    /// `weights` gets a row for each of `offsets`.
    void (*weigh)(WindowView<Real> window, std::span<const Real> offsets, Real* weights);
    void (*spread)(Tile<Real> tile, Geometry geometry, Run<Real> run, const std::complex<Real>* values);
    void (*interpolate)(Tile<Real> tile, Geometry geometry, Run<Real> run, std::complex<Real>* values);
};

/// For the best instruction set that the processor has.
template <class Real>
TileCode<Real> tile_code();
template <>
TileCode<float> tile_code();
template <>
TileCode<double> tile_code();

}  // namespace beambroker::nufft
