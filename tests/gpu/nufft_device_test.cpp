#include <numbers>
#include <random>

#include "analysis/nufft/direct.hpp"
#include "gpu/fallback.hpp"
#include "gpu/memory.hpp"
#include "tests/support/catch.hpp"

namespace beambroker::test {
namespace {

using namespace nufft;
using Complex = std::complex<float>;

constexpr size_t radii = 128;

/// Lines through the centre, as in tomography.
std::vector<float> polar_nodes(size_t angles) {
    std::vector<float> nodes;
    for (size_t angle = 0; angle < angles; ++angle) {
        for (size_t i = 0; i < radii; ++i) {
            const std::complex<double> node =
                std::polar(1.0, std::numbers::pi * double(angle) / double(angles)) * (double(i) / radii - 0.5);
            nodes.insert(nodes.end(), {static_cast<float>(node.imag()), static_cast<float>(node.real())});
        }
    }
    return nodes;
}

Array<Complex> random_numbers(const std::vector<size_t>& shape, size_t size) {
    std::mt19937 random{1};
    std::uniform_real_distribution<float> part{-1, 1};
    Array<Complex> numbers{shape, std::vector<Complex>(size)};
    for (Complex& each : numbers.data) each = {part(random), part(random)};
    return numbers;
}

template <class T>
std::vector<T> downloaded(const gpu::Stream& stream, const gpu::DeviceArray<T>& array) {
    std::vector<T> values(array.size());
    stream.copy(values.data(), array.data(), array.bytes());
    stream.wait();
    return values;
}

TEST_CASE("a plan transforms arrays in device memory, with the last nodes that it was given", "[nufft]") {
    const FftBackend backend = GENERATE(FftBackend::cufft, FftBackend::vkfft);
    constexpr size_t angles = 60;
    const Spec spec{.shape = {63, 63}};
    const std::vector<float> nodes = polar_nodes(angles);
    const Array<Complex> values = random_numbers({angles * radii}, angles * radii);
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    const gpu::Stream stream{fallbacks};
    Plan<float> plan{spec, backend, stream};
    const gpu::DeviceArray<float> device_nodes{stream, nodes};
    const gpu::DeviceArray<Complex> device_values{stream, values.data};
    const gpu::DeviceArray<Complex> image{stream, plan.layout().modes_size};

    for (const size_t given : {size_t{1}, size_t{40}, size_t{0}, angles}) {
        plan.set_nodes(device_nodes.data(), given * radii);
        plan.adjoint(device_values.data(), image.data());
    }
    const Array<Complex> modes{spec.shape, downloaded(stream, image)};
    CHECK(measure_error(plan.layout(), Direction::adjoint, nodes, values, modes, 100) < 1e-5);
    auto* const misaligned = reinterpret_cast<Complex*>(device_nodes.data() + 1);
    CHECK_MENTIONS(error_of([&] { plan.adjoint(misaligned, image.data()); }), "multiple of 8 bytes");
}

TEST_CASE("a batch may have more members than a launch has rows of blocks", "[nufft][many-plans]") {
    constexpr size_t batch = 66000;
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    for (const std::vector<int>& axes : {std::vector{1, 2}, {2}}) {
        HostPlan<float> plan{{.shape = {batch, 1, 3}, .axes = axes}, FftBackend::cufft, fallbacks};
        const std::vector<float> nodes{0.1F, -0.3F, 0.45F, 0.2F};
        plan.set_nodes({{4 / axes.size(), axes.size()}, nodes});
        const Array<Complex> modes = random_numbers({batch, 1, 3}, 3 * batch);
        const Array<Complex> values = plan.forward(modes);
        CHECK(measure_error(plan.layout(), Direction::forward, nodes, modes, values, 4 * batch) < 1e-5);
        CHECK(measure_error(plan.layout(), Direction::adjoint, nodes, values, plan.adjoint(values), 4 * batch) < 1e-5);
        CHECK(plan.on_device());
    }
}

TEST_CASE("when the GPU fails the CPU does the NUFFT, and the next one is clean", "[nufft][refusal]") {
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    HostPlan<float> plan{{.shape = {20, 20}}, FftBackend::cufft, fallbacks};
    const std::vector<float> nodes = polar_nodes(2);
    plan.set_nodes({{2 * radii, 2}, nodes});
    const Array<Complex> modes = random_numbers({20, 20}, 400);
    const auto check = [&](uint64_t failures, bool on_device) {
        CHECK(measure_error(plan.layout(), Direction::forward, nodes, modes, plan.forward(modes), 256) < 1e-5);
        CHECK(fallbacks.count(gpu::Fallback::nufft) == failures);
        CHECK(plan.on_device() == on_device);
        CHECK(cudaPeekAtLastError() == cudaSuccess);
    };
    check(0, true);
    fallbacks.force(gpu::Fallback::nufft);
    check(1, false);
    check(1, true);
    void* memory = nullptr;
    REQUIRE(cudaMalloc(&memory, size_t{1} << 50) == cudaErrorMemoryAllocation);
    check(2, false);
    check(2, true);
}

}  // namespace
}  // namespace beambroker::test
