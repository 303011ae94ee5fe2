#pragma once

#include <memory>

#include "core/non_copyable.hpp"
#include "gpu/fft/fft.hpp"

namespace beambroker::fft {

/// One layout on one back end, scaling included. The arrays do not overlap, and the input is left as it was.
class Engine : public Interface {
public:
    virtual void forward(const void* signal, void* spectrum) = 0;
    virtual void inverse(const void* spectrum, void* signal) = 0;
};

std::unique_ptr<Engine> make_fftw_engine(const Layout& layout);

// Only with CUDA. The first takes device pointers, the second host pointers.
std::unique_ptr<Engine> make_device_engine(const Layout& layout, FftBackend backend, const gpu::Stream& stream);
std::unique_ptr<Engine> make_copying_engine(const Layout& layout, FftBackend backend, gpu::Fallbacks& fallbacks);

}  // namespace beambroker::fft
