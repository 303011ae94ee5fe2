#include "analysis/nufft/engine.hpp"
#include "analysis/nufft/workspace.hpp"
#include "gpu/device.hpp"

namespace beambroker::nufft {

std::unique_ptr<Workspace> make_workspace(gpu::Fallbacks&) {
    throw gpu::Error{gpu::find_device().description};
}

template <class Real>
std::unique_ptr<Engine<Real>> make_gpu_engine(const Layout&, FftBackend, const gpu::Stream&) {
    throw gpu::Error{gpu::find_device().description};
}

template std::unique_ptr<Engine<float>> make_gpu_engine(const Layout&, FftBackend, const gpu::Stream&);
template std::unique_ptr<Engine<double>> make_gpu_engine(const Layout&, FftBackend, const gpu::Stream&);

}  // namespace beambroker::nufft
