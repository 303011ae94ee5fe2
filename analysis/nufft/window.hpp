#pragma once

#include <vector>

#include "analysis/nufft/spec.hpp"

namespace beambroker::nufft {

/// A window of some width, shaped for a grid that is oversampled by `sigma`. Distances are in cells of that grid, and
/// frequencies in cycles a cell. Where the first cell under a node's window is `offset` (0 to 1) from its edge, cell i
/// has the weight `at(offset + i - width / 2)`.
class WindowShape {
public:
    WindowShape(Window window, unsigned width, double sigma);

    double at(double distance) const;

    /// The largest error in one term of a transform that the window causes along one axis, over offsets and modes.
    double error() const { return error_; }
    /// By how much the deconvolution magnifies rounding errors along one axis, at the worst mode.
    double magnification() const;

    /// For each of `modes`, one over the window's Fourier transform.
    std::vector<double> corrections(size_t modes, size_t fine) const;

    /// [power, cell], the lowest power first, in 2·offset − 1. It has as few powers as add little to `error`.
    std::vector<double> polynomials(unsigned most_powers) const;

private:
    double sample(unsigned cell, unsigned point) const;
    double distance_of(unsigned cell, unsigned point) const;
    double transform(double frequency) const;
    double find_error() const;

    Window window_;
    unsigned width_;
    double sigma_;
    std::vector<double> samples_;  ///< [cell, Chebyshev point]
    double error_ = 0;
};

}  // namespace beambroker::nufft
