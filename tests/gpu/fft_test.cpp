#include "gpu/fft/fft.hpp"

#include <array>
#include <cstdlib>
#include <span>
#include <thread>

#include "gpu/fallback.hpp"
#include "tests/gpu/fft_reference.hpp"
#include "tests/support/catch.hpp"

namespace beambroker::test {
namespace {

using fft::Element;
using Shape = std::vector<size_t>;

/// With the arrays `offset` bytes from where the allocator put them.
FftVerdict judge_fftw(const fft::Spec& spec, int offset = 0) {
    fft::Plan plan{spec};
    return judge_fft(spec, [&](bool forward, Bytes& input, Bytes& output) {
        for (Bytes* array : {&input, &output}) array->insert(array->begin(), static_cast<size_t>(offset), 0);
        if (forward) plan.forward(input.data() + offset, output.data() + offset);
        if (!forward) plan.inverse(input.data() + offset, output.data() + offset);
        for (Bytes* array : {&input, &output}) array->erase(array->begin(), array->begin() + offset);
    });
}

TEST_CASE("FFTW matches a direct DFT for every size, choice of axes, type and scaling", "[fft]") {
    for (const fft::Spec& spec : small_ffts()) {
        const std::string fault = judge_fftw(spec).fault;
        INFO(describe(spec) << ": " << fault);
        CHECK(fault.empty());
    }
}

TEST_CASE("FFTW matches a direct DFT on long rows and columns", "[fft]") {
    CHECK(judge_fftw({{3, 521}, Element::float32, true, {0, 1}}).fault.empty());
    CHECK(judge_fftw({{300, 19}, Element::float64, true, {1, 0}}).fault.empty());
}

TEST_CASE("FFTW takes arrays that are aligned only for their numbers", "[fft]") {
    CHECK(judge_fftw({{8, 64}, Element::float32, true, {0, 1}}, 4).fault.empty());
    CHECK(judge_fftw({{8, 64}, Element::complex64, true, {0, 1}}, 4).fault.empty());
    CHECK(judge_fftw({{8, 64}, Element::complex128, true, {1}}, 8).fault.empty());
}

TEST_CASE("several threads make, use and destroy FFTW plans at once", "[fft][threads]") {
    std::array<std::string, 4> faults;
    {
        std::vector<std::jthread> threads;
        threads.reserve(faults.size());
        for (std::string& fault : faults) {
            threads.emplace_back([&fault] {
                for (const fft::Spec& spec : small_ffts(1)) fault += judge_fftw(spec).fault;
            });
        }
    }
    CHECK(faults == std::array<std::string, 4>{});
}

TEST_CASE("by default a transform is r2c over all axes, and only its inverse is scaled", "[fft]") {
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    fft::HostPlan plan{{.shape = {2, 2}}, FftBackend::fftw, fallbacks};
    const std::vector<float> signal{1, 2, 3, 5};
    std::vector<std::complex<float>> spectrum(4);
    plan.forward(signal, spectrum);
    CHECK(spectrum == std::vector<std::complex<float>>{11, -3, -5, 1});
    std::vector<float> restored(4);
    plan.inverse(spectrum, std::span{restored});
    CHECK(restored == signal);
}

TEST_CASE("r2c shortens the last listed axis, of a real signal only", "[fft]") {
    const auto spectrum_shape = [](const fft::Spec& spec) { return fft::Layout{spec}.spectrum_shape; };
    CHECK(spectrum_shape({{8, 9, 10}}) == Shape{8, 9, 6});
    CHECK(spectrum_shape({{8, 9, 10}, Element::float64, true, {2, -2}}) == Shape{8, 5, 10});
    CHECK(spectrum_shape({{8, 9, 10}, Element::float64, false}) == Shape{8, 9, 10});
    CHECK(spectrum_shape({{8, 9, 10}, Element::complex64, true}) == Shape{8, 9, 10});
}

TEST_CASE("a bad FFT spec is refused with its cause", "[fft]") {
    const auto refusal = [](const fft::Spec& spec) { return error_of([&] { fft::Plan{spec}; }); };
    CHECK_MENTIONS(refusal({}), "no axes");
    CHECK_MENTIONS(refusal({.shape = {4, 0}}), "FFT of float32 [4, 0], r2c, all axes, rescale: axis 1 has length 0");
    CHECK_MENTIONS(refusal({.shape = {4, 4}, .axes = {2}}), "there is no axis 2");
    CHECK_MENTIONS(refusal({.shape = {4, 4}, .axes = {-3}}), "there is no axis -3");
    CHECK_MENTIONS(refusal({.shape = {4, 4}, .axes = {1, -1}}), "axis 1 is listed twice");
    CHECK_MENTIONS(refusal({.shape = {2, 2, 2, 2}}), "list at most 3");
    CHECK_MENTIONS(refusal({.shape = Shape(17, 1), .axes = {0}}), "more than 16 axes");
    CHECK_MENTIONS(refusal({.shape = {size_t{1} << 32, size_t{1} << 32}}), "too large");
}

TEST_CASE("arrays that do not suit an FFT plan are refused", "[fft]") {
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    fft::HostPlan plan{{.shape = {8}}, FftBackend::fftw, fallbacks};
    std::vector<std::complex<float>> spectrum(5);
    std::vector<float> too_short(7);
    CHECK_MENTIONS(error_of([&] { plan.inverse(spectrum, too_short); }), "signal holds 7 of float32");
    CHECK_MENTIONS(error_of([&] { plan.forward(std::vector<double>(8), spectrum); }), "the plan is for 8 of float32");
    CHECK_MENTIONS(error_of([&] { fft::Plan{{.shape = {8}}}.forward(&spectrum[1], spectrum.data()); }), "overlap");
    CHECK_MENTIONS(error_of([&] { fft::Plan{{.shape = {8}}}.forward(nullptr, spectrum.data()); }), "null pointer");
    CHECK_MENTIONS(error_of([&] { fft::HostPlan({.shape = {8}}, FftBackend::automatic, fallbacks); }), "\"auto\"");
}

TEST_CASE("FFT back ends and scalings are named in any case", "[fft]") {
    for (const char* name : {"cuFFT", "SKCUDA", "Scikit-CUDA", "scikit"}) {
        CHECK(parse_fft_backend(name) == FftBackend::cufft);
    }
    for (const char* name : {"VkFFT", "pyvkfft"}) CHECK(parse_fft_backend(name) == FftBackend::vkfft);
    CHECK(parse_fft_backend("FFTW") == FftBackend::fftw);
    CHECK(parse_fft_backend("Auto") == FftBackend::automatic);
    CHECK(name_of(FftBackend::cufft) == std::string{"cufft"});
    CHECK_MENTIONS(error_of([] { parse_fft_backend("mkl"); }),
                   "\"mkl\"; the valid names are auto, cufft, skcuda, scikit-cuda, scikit, vkfft, pyvkfft, fftw");
}

TEST_CASE("BEAMBROKER_FFT_BACKEND overrides the setting unless it is empty", "[fft]") {
    const char* variable = "BEAMBROKER_FFT_BACKEND";
    setenv(variable, "PyVkFFT", 1);
    CHECK(wanted_fft_backend("cufft") == FftBackend::vkfft);
    CHECK_MENTIONS(error_of([] { wanted_fft_backend("cuft"); }), "\"cuft\"");
    setenv(variable, "mkl", 1);
    CHECK_MENTIONS(error_of([] { wanted_fft_backend("cufft"); }), "BEAMBROKER_FFT_BACKEND: unknown FFT back end");
    setenv(variable, "", 1);
    CHECK(wanted_fft_backend("cufft") == FftBackend::cufft);
    unsetenv(variable);
    CHECK(wanted_fft_backend("fftw") == FftBackend::fftw);
}

}  // namespace
}  // namespace beambroker::test
