#pragma once

#include <complex>
#include <memory>

#include "analysis/nufft/spec.hpp"
#include "core/fft_backend.hpp"
#include "gpu/device.hpp"

/// Fourier sums between modes on a regular grid and values at nodes anywhere in [−½, ½]^D:
///
///     forward   value[j] = Σ_n mode[n]  exp(−2πi n·node[j])
///     adjoint   mode[n]  = Σ_j value[j] exp(+2πi n·node[j])
///
/// Neither is normalised. Along an axis of length N, index i holds the mode n = i − ⌊N/2⌋. A node's coordinates follow
/// the order of the axes, so that for an image [y, x] it is (k_y, k_x).
///
/// A bad request throws Error; a failure of the device throws gpu::Error. This header needs no CUDA.
namespace beambroker::nufft {

template <class Real>
class Engine;

/// Of the latest call that had the phase, in seconds.
struct Times {
    double nodes_s = 0;       ///< checking and sorting them, and storing their weights
    double convolve_s = 0;    ///< spreading, with the clearing of the plan's own grid, or interpolation
    double fft_s = 0;         ///< of the fine grid
    double deconvolve_s = 0;  ///< with the padding or cropping
};

/// Transforms arrays where the back end works: in device memory for cuFFT and VkFFT, in host memory for FFTW. `Real` is
/// float or double. A plan serves one thread at a time. Inputs are left as they were, and no two arrays may overlap.
template <class Real>
class Plan {
public:
    using Complex = std::complex<Real>;

    /// On the CPU.
    explicit Plan(const Spec& spec);
    /// A device back end queues its work on `stream`, which must outlive the plan. FFTW ignores the stream.
    Plan(const Spec& spec, FftBackend backend, const gpu::Stream& stream);
    Plan(Plan&& other) noexcept;
    Plan& operator=(Plan&& other) noexcept;
    ~Plan();

    const Layout& layout() const { return layout_; }
    /// Whether the pointers below are device pointers, and the transforms only queue their work.
    bool on_device() const { return on_device_; }

    /// Takes a sorted copy of `nodes`, [count, D], in place of the earlier ones; a new plan has none. Memory only
    /// grows. On the device it waits for the stream once, to hear whether they were sound. A coordinate outside [−½, ½]
    /// gets an Error that names the node, and leaves the plan with no nodes.
    void set_nodes(const Real* nodes, size_t count);

    /// On the device, a plan's first call of this takes memory for one more fine grid, and waits for that.
    void forward(const Complex* modes, Complex* values);
    void adjoint(const Complex* values, Complex* modes);

    /// Waits for the work that was queued. All are zero unless the Spec was `timed`.
    Times times() const;

private:
    void check_array(const void* array, size_t size, size_t alignment, const char* name) const;

    Layout layout_;
    bool on_device_;
    bool timed_;
    size_t node_count_ = 0;
    std::unique_ptr<Engine<Real>> engine_;
};

extern template class Plan<float>;
extern template class Plan<double>;

}  // namespace beambroker::nufft
