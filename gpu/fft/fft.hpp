#pragma once

#include <memory>
#include <ranges>

#include "core/fft_backend.hpp"
#include "gpu/device.hpp"
#include "gpu/fft/spec.hpp"

/// Fourier transforms, the same on every back end. A bad request throws Error; a failure of the device, or of a
/// library on it, throws gpu::Error. A plan takes all its memory when it is made, and serves one thread at a time;
/// any number of threads may make and use plans of their own. This header needs no CUDA.
namespace beambroker::fft {

class Engine;

/// Transforms arrays where the back end works: in device memory for cuFFT and VkFFT, in host memory for FFTW.
class Plan {
public:
    /// FFTW.
    explicit Plan(const Spec& spec);
    /// A device back end queues its work on `stream`, which must outlive the plan. FFTW ignores the stream.
    Plan(const Spec& spec, FftBackend backend, const gpu::Stream& stream);
    Plan(Plan&& other) noexcept;
    Plan& operator=(Plan&& other) noexcept;
    ~Plan();

    const Layout& layout() const { return layout_; }
    FftBackend backend() const { return backend_; }
    /// Whether the pointers below are device pointers, and the calls only queue the work.
    bool on_device() const { return runs_on_device(backend_); }

    /// The two arrays must not overlap. The input is left as it was.
    void forward(const void* signal, void* spectrum);
    void inverse(const void* spectrum, void* signal);

protected:
    /// With an engine that takes host memory on any back end.
    Plan(const Spec& spec, FftBackend backend, gpu::Fallbacks& fallbacks);

private:
    Layout layout_;
    FftBackend backend_;
    std::unique_ptr<Engine> engine_;
};

/// Transforms arrays in host memory with any back end. For a device back end it has a stream and buffers of its own,
/// copies there and back, and waits.
class HostPlan : private Plan {
public:
    HostPlan(const Spec& spec, FftBackend backend, gpu::Fallbacks& fallbacks) : Plan{spec, backend, fallbacks} {}

    using Plan::layout;

    /// Each array is a vector or a span, whose element type and size are checked against the layout.
    template <std::ranges::contiguous_range Signal, std::ranges::contiguous_range Spectrum>
    void forward(const Signal& signal, Spectrum&& spectrum) {
        check(extent_of(signal), extent_of(spectrum));
        Plan::forward(std::ranges::data(signal), std::ranges::data(spectrum));
    }

    template <std::ranges::contiguous_range Spectrum, std::ranges::contiguous_range Signal>
    void inverse(const Spectrum& spectrum, Signal&& signal) {
        check(extent_of(signal), extent_of(spectrum));
        Plan::inverse(std::ranges::data(spectrum), std::ranges::data(signal));
    }

private:
    struct Extent {
        Element element;
        size_t size;
    };

    template <class Array>
    static Extent extent_of(const Array& array) {
        return {element_of<std::ranges::range_value_t<Array>>(), std::ranges::size(array)};
    }

    void check(Extent signal, Extent spectrum) const;
};

}  // namespace beambroker::fft
