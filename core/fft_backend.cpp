#include "core/fft_backend.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

struct Name {
    const char* text;
    FftBackend backend;
};

/// A back end's own name comes before its other ones.
constexpr std::array<Name, 8> backend_names{{
    {"auto", FftBackend::automatic},
    {"cufft", FftBackend::cufft},
    {"skcuda", FftBackend::cufft},
    {"scikit-cuda", FftBackend::cufft},
    {"scikit", FftBackend::cufft},
    {"vkfft", FftBackend::vkfft},
    {"pyvkfft", FftBackend::vkfft},
    {"fftw", FftBackend::fftw},
}};

}  // namespace

const char* name_of(FftBackend backend) {
    return std::ranges::find(backend_names, backend, &Name::backend)->text;
}

FftBackend parse_fft_backend(std::string_view name) {
    const std::string wanted = lower_case(trim(name));
    std::vector<std::string> valid;
    for (const auto& [text, backend] : backend_names) {
        if (wanted == text) return backend;
        valid.emplace_back(text);
    }
    fail("unknown FFT back end \"{}\"; the valid names are {}", printable(name), join(valid, ", "));
}

FftBackend wanted_fft_backend(std::string_view setting) {
    constexpr const char* variable = "BEAMBROKER_FFT_BACKEND";
    const FftBackend from_setting = parse_fft_backend(setting);
    const char* text = std::getenv(variable);
    if (text == nullptr || trim(text).empty()) return from_setting;
    return with_context(variable, [&] { return parse_fft_backend(text); });
}

}  // namespace beambroker
