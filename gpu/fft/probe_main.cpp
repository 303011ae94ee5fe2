// beambroker-fft-probe [GPU] BACKEND: tries one FFT back end, and prints that it passed or why it did not.
#include <csignal>
#include <cstdio>
#include <numbers>

#include <sys/prctl.h>

#include "core/error.hpp"
#include "gpu/fallback.hpp"
#include "gpu/fft/fft.hpp"
#include "gpu/fft/probe.hpp"

namespace beambroker::fft {
namespace {

constexpr size_t points = 16;
constexpr double tolerance = 1e-4;

void expect_near(std::complex<double> found, std::complex<double> expected) {
    // Written so that a NaN fails.
    if (!(std::abs(found - expected) < tolerance)) fail("a {}-point transform gave a wrong answer", points);
}

void try_backend(FftBackend backend, int gpu_index) {
    if (runs_on_device(backend)) {
        if (const gpu::DeviceInfo device = gpu::find_device(gpu_index); !device.usable) fail("{}", device.description);
    }
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    HostPlan plan{{.shape = {points}}, backend, fallbacks};

    // A geometric series, whose transform has a closed form with no zero in it.
    constexpr double ratio = 0.75;
    std::vector<float> signal(points);
    for (size_t at = 0; at < points; ++at) signal[at] = static_cast<float>(std::pow(ratio, at));
    std::vector<std::complex<float>> spectrum(plan.layout().spectrum_size);
    plan.forward(signal, spectrum);
    for (size_t at = 0; at < spectrum.size(); ++at) {
        const double angle = -2 * std::numbers::pi * static_cast<double>(at) / points;
        expect_near(spectrum[at], (1 - std::pow(ratio, points)) / (1.0 - std::polar(ratio, angle)));
    }

    std::vector<float> restored(points);
    plan.inverse(spectrum, restored);
    for (size_t at = 0; at < points; ++at) expect_near(restored[at], signal[at]);
}

}  // namespace
}  // namespace beambroker::fft

int main(int count, char** words) {
    using namespace beambroker;
    // A daemon that is killed must not leave a hung probe on the GPU.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
        if (count != 2 && count != 3) fail("usage: beambroker-fft-probe [GPU] cufft|vkfft|fftw");
        fft::try_backend(parse_fft_backend(words[count - 1]), count == 3 ? std::stoi(words[1]) : 0);
        std::puts(fft::probe_passed);
        return 0;
    } catch (const std::exception& error) {
        std::puts(error.what());
        return 1;
    }
}
