#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "gpu/fallback.hpp"
#include "gpu/fft/fft.hpp"
#include "gpu/fft/selector.hpp"
#include "gpu/memory.hpp"
#include "tests/gpu/fft_reference.hpp"
#include "tests/support/catch.hpp"

namespace beambroker::test {
namespace {

using enum fft::Element;
using enum fft::Scaling;

struct Device {
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    gpu::Stream stream{fallbacks};
};

FftVerdict judge_on_device(const fft::Spec& spec, FftBackend backend, Reference reference) {
    const Device device;
    const gpu::Stream& stream = device.stream;
    fft::Plan plan{spec, backend, stream};
    const auto run = [&](bool forward, Bytes& input, Bytes& output) {
        const gpu::DeviceArray<uint8_t> from{stream, input};
        const gpu::DeviceArray<uint8_t> to{stream, output};
        if (forward) plan.forward(from.data(), to.data());
        if (!forward) plan.inverse(from.data(), to.data());
        stream.copy(output.data(), to.data(), to.bytes());
        stream.copy(input.data(), from.data(), from.bytes());
        stream.wait();
    };
    return judge_fft(spec, run, reference);
}

/// On many threads, as workers would, and because VkFFT compiles kernels for each plan.
void check_all(const std::vector<fft::Spec>& specs, FftBackend backend, Reference reference) {
    std::vector<FftVerdict> verdicts(specs.size());
    std::atomic<size_t> next = 0;
    const auto work = [&] {
        for (size_t at = next++; at < specs.size(); at = next++) {
            const std::string error = error_of([&] { verdicts[at] = judge_on_device(specs[at], backend, reference); });
            verdicts[at].fault += error;
        }
    };
    std::vector<std::jthread> threads(std::clamp(std::thread::hardware_concurrency(), 2U, 16U));
    for (std::jthread& thread : threads) thread = std::jthread{work};
    threads.clear();

    double worst_single = 0;
    double worst_double = 0;
    for (size_t at = 0; at < specs.size(); ++at) {
        INFO(name_of(backend) << ", " << describe(specs[at]) << ": " << verdicts[at].fault);
        CHECK(verdicts[at].fault.empty());
        double& worst = fft::Layout{specs[at]}.is_double() ? worst_double : worst_single;
        worst = std::max(worst, verdicts[at].error);
    }
    std::cout << name_of(backend) << ": " << specs.size() << " transforms, largest error " << worst_single
              << " in single and " << worst_double << " in double precision\n";
}

TEST_CASE("cuFFT and VkFFT match a direct DFT for every size, choice of axes, type and scaling", "[fft][many-plans]") {
    const FftBackend backend = GENERATE(FftBackend::cufft, FftBackend::vkfft);
    // All of them would keep VkFFT compiling for over a minute.
    const bool everything = std::getenv("BEAMBROKER_TEST_EVERY_FFT") != nullptr;
    check_all(small_ffts(everything ? fft_variants : 3), backend, Reference::direct_dft);
}

TEST_CASE("cuFFT and VkFFT match FFTW on long axes and in large batches", "[fft][many-plans]") {
    const FftBackend backend = GENERATE(FftBackend::cufft, FftBackend::vkfft);
    const std::vector<fft::Spec> specs{
        {{1043, 981}, float32, true, {0, 1}, rescale},      // a detector
        {{500, 1024}, float32, true, {1}, none},            // many short rows
        {{301, 200}, float64, true, {0}, ortho},            // columns
        {{48, 50, 63}, complex64, true, {0, 1, 2}, ortho},  // a volume
        {{3, 65536}, float32, true, {1}, rescale},          // longer than shared memory
        {{3, 50625}, float32, true, {1}, ortho},            // and odd
        {{20011, 3}, float64, true, {1, 0}, rescale},       // and prime
        {{2, 40022}, float64, true, {1}, none},             // and twice a prime
        {{2, 100003}, complex64, true, {1}, rescale},
        {{140000, 3, 4}, complex64, true, {1, 2}, rescale},  // more planes than a grid has
        {{140000, 2, 6}, float32, true, {1, 2}, none},
        {{131071, 5}, float32, true, {1}, none},
        {{9000, 2, 8, 3}, float32, true, {1, 2, 3}, ortho},
        {{2, 70000, 2, 2}, complex64, true, {1, 2, 3}, none},  // an axis longer than a grid
        {{70000, 4}, float32, true, {0, 1}, none},
    };
    check_all(specs, backend, Reference::fftw);
}

// Few enough for compute-sanitizer, under which those tagged [many-plans] take minutes.
TEST_CASE("each way of copying an array for cuFFT and VkFFT gives the direct DFT", "[fft]") {
    const FftBackend backend = GENERATE(FftBackend::cufft, FftBackend::vkfft);
    const std::vector<fft::Spec> specs{
        {{6, 5}, float32, true, {0, 1}, ortho},        // as it is
        {{34, 37}, float64, true, {0}, rescale},       // transposed
        {{4, 5, 6}, float32, false, {1}, none},        // made complex
        {{2, 3, 4, 5}, complex64, true, {0, 3}, none}  // reordered, but for the last axis
    };
    for (const fft::Spec& spec : specs) {
        const std::string fault = judge_on_device(spec, backend, Reference::direct_dft).fault;
        INFO(name_of(backend) << ", " << describe(spec) << ": " << fault);
        CHECK(fault.empty());
    }
}

TEST_CASE("a host plan works from another thread, call after call, and keeps a NaN to its own row", "[fft]") {
    const FftBackend backend = GENERATE(FftBackend::cufft, FftBackend::vkfft);
    Device device;
    const fft::Spec spec{{2, 30}, float32, true, {1}};
    fft::HostPlan plan{spec, backend, device.fallbacks};
    std::vector<float> signal(60, 1);
    signal[0] = NAN;
    std::vector<std::complex<float>> spectrum(32);
    std::string error;
    std::jthread{[&] { error = error_of([&] { plan.forward(signal, spectrum); }); }}.join();
    CHECK(error.empty());
    CHECK(std::isnan(spectrum[0].real()));
    CHECK(spectrum[16].real() == Approx(30));

    std::ranges::fill(signal, 2.F);
    plan.forward(signal, spectrum);
    CHECK(spectrum[0].real() == Approx(60));
    std::vector<float> restored(60);
    plan.inverse(spectrum, restored);
    for (const float value : restored) CHECK(value == Approx(2));
}

TEST_CASE("a plan says where it works, and refuses a misaligned device array", "[fft]") {
    const Device device;
    CHECK(!fft::Plan{{.shape = {16}}, FftBackend::fftw, device.stream}.on_device());
    fft::Plan plan{{.shape = {16}}, FftBackend::cufft, device.stream};
    CHECK(plan.on_device());
    const gpu::DeviceArray<float> memory{device.stream, 64};
    CHECK_MENTIONS(error_of([&] { plan.forward(memory.data() + 1, memory.data() + 32); }), "multiple of 8 bytes");
}

TEST_CASE("a plan too large for the device takes the other route, and leaves no error behind", "[fft][refusal]") {
    const FftBackend backend = GENERATE(FftBackend::cufft, FftBackend::vkfft);
    Device device;
    const fft::Spec terabytes{{1024, 1024, 1024, 256}, float32, true, {-1}};
    const auto on_device = [&] { return fft::Plan{terabytes, backend, device.stream}.on_device(); };
    CHECK(!gpu::with_fallback(device.fallbacks, gpu::Fallback::analysis, on_device, [] { return false; }));
    CHECK(!device.fallbacks.device_lost());
    CHECK(cudaPeekAtLastError() == cudaSuccess);
    CHECK(judge_on_device({{6, 5}, float32, true, {0}}, backend, Reference::direct_dft).fault.empty());
}

TEST_CASE("both device back ends pass their probes", "[fft]") {
    const FftBackend backend = GENERATE(FftBackend::cufft, FftBackend::vkfft);
    Problems problems;
    CHECK(fft::Selector{backend, true, problems}.wait() == backend);
    const std::vector<std::string> warnings = problems.summary().lines;
    CAPTURE(warnings);
    CHECK(warnings.empty());
}

}  // namespace
}  // namespace beambroker::test
