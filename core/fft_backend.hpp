#pragma once

#include <string_view>

namespace beambroker {

/// The library that computes Fourier transforms. `automatic` is only a wish: no plan is made with it.
enum class FftBackend { automatic, cufft, vkfft, fftw };

const char* name_of(FftBackend backend);

constexpr bool runs_on_device(FftBackend backend) {
    return backend == FftBackend::cufft || backend == FftBackend::vkfft;
}

/// Takes the names in any case, and those that nabu has for the same libraries. The Error lists them.
FftBackend parse_fft_backend(std::string_view name);

/// What the setting names, unless BEAMBROKER_FFT_BACKEND is set and not empty. Both must be valid.
FftBackend wanted_fft_backend(std::string_view setting);

}  // namespace beambroker
