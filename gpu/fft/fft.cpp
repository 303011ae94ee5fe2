#include "gpu/fft/fft.hpp"

#include <cstdint>

#include "core/error.hpp"
#include "gpu/fft/engine.hpp"

namespace beambroker::fft {
namespace {

FftBackend chosen(FftBackend backend) {
    if (backend == FftBackend::automatic) fail("an FFT plan needs a chosen back end, not \"auto\"");
    return backend;
}

void check_arrays(const Layout& layout, const void* signal, const void* spectrum) {
    if (signal == nullptr || spectrum == nullptr) fail("an FFT was given a null pointer");
    const auto signal_at = reinterpret_cast<uintptr_t>(signal);
    const auto spectrum_at = reinterpret_cast<uintptr_t>(spectrum);
    if (signal_at < spectrum_at + layout.spectrum_bytes() && spectrum_at < signal_at + layout.signal_bytes()) {
        fail("an FFT is out of place, but its signal and its spectrum overlap");
    }
}

}  // namespace

Plan::Plan(const Spec& spec) : layout_{spec}, backend_{FftBackend::fftw}, engine_{make_fftw_engine(layout_)} {}

Plan::Plan(const Spec& spec, FftBackend backend, const gpu::Stream& stream)
    : layout_{spec},
      backend_{chosen(backend)},
      engine_{on_device() ? gpu::only_with_cuda([&] { return make_device_engine(layout_, backend, stream); })
                          : make_fftw_engine(layout_)} {}

Plan::Plan(const Spec& spec, FftBackend backend, gpu::Fallbacks& fallbacks)
    : layout_{spec},
      backend_{chosen(backend)},
      engine_{on_device() ? gpu::only_with_cuda([&] { return make_copying_engine(layout_, backend, fallbacks); })
                          : make_fftw_engine(layout_)} {}

Plan::Plan(Plan&& other) noexcept = default;
Plan& Plan::operator=(Plan&& other) noexcept = default;
Plan::~Plan() = default;

void Plan::forward(const void* signal, void* spectrum) {
    check_arrays(layout_, signal, spectrum);
    engine_->forward(signal, spectrum);
}

void Plan::inverse(const void* spectrum, void* signal) {
    check_arrays(layout_, signal, spectrum);
    engine_->inverse(spectrum, signal);
}

void HostPlan::check(Extent signal, Extent spectrum) const {
    const auto compare = [](const char* what, Extent given, Extent planned) {
        if (given.element == planned.element && given.size == planned.size) return;
        fail("an FFT's {} holds {} of {}, but the plan is for {} of {}", what, given.size, name_of(given.element),
             planned.size, name_of(planned.element));
    };
    compare("signal", signal, {layout().element, layout().signal_size});
    compare("spectrum", spectrum, {layout().spectrum_element, layout().spectrum_size});
}

}  // namespace beambroker::fft
