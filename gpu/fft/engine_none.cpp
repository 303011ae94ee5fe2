#include "gpu/device.hpp"
#include "gpu/fft/engine.hpp"

namespace beambroker::fft {

std::unique_ptr<Engine> make_device_engine(const Layout&, FftBackend, const gpu::Stream&) {
    throw gpu::Error{"this build has no CUDA"};
}

std::unique_ptr<Engine> make_copying_engine(const Layout&, FftBackend, gpu::Fallbacks&) {
    throw gpu::Error{"this build has no CUDA"};
}

}  // namespace beambroker::fft
