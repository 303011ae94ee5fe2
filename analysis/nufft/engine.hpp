#pragma once

#include <complex>
#include <memory>

#include "analysis/nufft/nufft.hpp"
#include "core/non_copyable.hpp"
#include "gpu/fft/fft.hpp"

namespace beambroker::nufft {

enum class Phase { nodes, convolve, fft, deconvolve };
constexpr size_t phase_count = 4;

/// The fine grids that an engine owns.
enum class Grid {
    cells,     ///< what the nodes are spread on, or interpolated from
    spectrum,  ///< its FFT, in the adjoint
    padded,    ///< the modes, in the forward transform; all else stays zero, and so is never cleared
};

/// The steps of a transform on one processor. A plan puts them together.
template <class Real>
class Engine : public Interface {
public:
    using Complex = std::complex<Real>;

    /// Calls `refuse_node` for the first that is out of range. After a failure, or with none, no step uses the nodes.
    virtual void set_nodes(const Real* nodes, size_t count) = 0;

    /// It is made, and filled with zeros, when first asked for.
    virtual Complex* grid(Grid which) = 0;
    virtual void clear(Complex* grid) = 0;
    virtual void spread(const Complex* values, Complex* grid) = 0;
    virtual void interpolate(const Complex* grid, Complex* values) = 0;
    virtual fft::Plan& fft() = 0;
    /// Both of these deconvolve.
    virtual void pad(const Complex* modes, Complex* grid) = 0;
    virtual void crop(const Complex* grid, Complex* modes) = 0;

    virtual void begin(Phase phase) = 0;
    virtual void end(Phase phase) = 0;
    virtual double seconds_of(Phase phase) const = 0;
};

/// Of the batch of fine grids.
fft::Spec fft_spec_of(const Layout& layout);

template <class Real>
[[noreturn]] void refuse_node(size_t index, const Real* node, size_t dimensions);

template <class Real>
std::unique_ptr<Engine<Real>> make_cpu_engine(const Layout& layout);

/// Only with CUDA.
template <class Real>
std::unique_ptr<Engine<Real>> make_gpu_engine(const Layout& layout, FftBackend backend, const gpu::Stream& stream);

}  // namespace beambroker::nufft
