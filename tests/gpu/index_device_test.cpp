#include <cuda_runtime_api.h>

#include "analysis/crystallography/index/search.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/crystals.hpp"

namespace beambroker::test {
namespace {

using namespace indexing;

struct Searches {
    explicit Searches(FftBackend backend) : on_gpu{make_gpu_search(fallbacks, backend)} {}

    std::mt19937 random{7};
    std::vector<Vec3> spots =
        spots_on_still(in_any_orientation({{58, 58, 150}, {90, 90, 90}}, random), 'P', most_searched_spots, random);
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    std::unique_ptr<Search> on_gpu;
    std::unique_ptr<Search> on_cpu = make_cpu_search();
};

TEST_CASE("the search for axes of given lengths gives the CPU's peaks") {
    const Searches searches{FftBackend::fftw};
    const Fineness fineness = GENERATE(Fineness::coarse, Fineness::fine);
    ShellRequest request{.shells = {{58, most_searched_spots}, {150, 77}, {3, 1}}, .shell_count = 3};
    for (size_t i = 0; i < most_searched_spots; ++i) {
        const auto [x, y, z] = searches.spots[i];
        std::ranges::copy(std::array{static_cast<float>(x), static_cast<float>(y), static_cast<float>(z)},
                          request.spots[i]);
    }
    CHECK(std::ranges::equal(searches.on_gpu->shells(request, fineness), searches.on_cpu->shells(request, fineness), {},
                             &ShellPeak::bits, &ShellPeak::bits));
    CHECK(searches.fallbacks.count(gpu::Fallback::indexer) == 0);
}

TEST_CASE("the search for axes of any length gives the CPU's peaks, but for rounding", "[fft]") {
    const Searches searches{GENERATE(FftBackend::cufft, FftBackend::vkfft)};
    const Fineness fineness = GENERATE(Fineness::coarse, Fineness::fine);
    SpectrumRequest request{.spot_count = most_searched_spots, .last_frequency = 200, .spread = {0.03F, 0.03F, 0.001F}};
    for (size_t i = 0; i < most_searched_spots; ++i) {
        const auto [x, y, z] = (0x1p32 / Directions::length) * searches.spots[i];
        std::ranges::copy(std::array{static_cast<int32_t>(x), static_cast<int32_t>(y), static_cast<int32_t>(z)},
                          request.spots[i]);
    }
    const auto found = searches.on_gpu->spectra(request, fineness);
    const auto expected = searches.on_cpu->spectra(request, fineness);
    REQUIRE(found.size() == expected.size());
    size_t different = 0;
    for (size_t i = 0; i < found.size(); ++i) {
        CHECK(1.0 * found[i].power() == Approx(expected[i].power()).margin(1));
        different += found[i].bits != expected[i].bits ? 1 : 0;
    }
    CHECK(different < found.size() / 100);
    CHECK(std::ranges::max(found, {}, &SpectrumPeak::power).power() > 20 * most_searched_spots);
    CHECK(searches.fallbacks.count(gpu::Fallback::indexer) == 0);
}

TEST_CASE("after a CUDA failure in the indexer the frame is indexed all the same, and the next is unharmed",
          "[refusal]") {
    simulator::CrystalExperiment source{{.stills = true}};
    Analyser analyser{source.header(), {with_indexing, with_lysozyme}};
    analyser.fallbacks.force(gpu::Fallback::indexer);
    for (uint64_t id = 0; id < 2; ++id) {
        const Frame frame = source.read(id);
        analyser.result = analyser.pipeline.analyse(analyser.plan, frame);
        CHECK(analyser.number("on_gpu") == 1);
        CHECK(analyser.number("reflections_integrated") > 200);
        CHECK(same_results(*analyser.plan, analyser.result,
                           Pipeline{false, analyser.fallbacks}.analyse(analyser.plan, frame)));
        CHECK(analyser.fallbacks.count(gpu::Fallback::indexer) == 1);
        CHECK(cudaPeekAtLastError() == cudaSuccess);
    }
}

TEST_CASE("an error that CUDA itself raises in the search is discharged, and the next search is clean", "[refusal]") {
    const Searches searches{FftBackend::fftw};
    const ShellRequest request{.spots = {{0.1F, 0.2F, 0}}, .shells = {{58, 1}}, .shell_count = 1};
    const auto agrees = [&] {
        return std::ranges::equal(searches.on_gpu->shells(request, Fineness::coarse),
                                  searches.on_cpu->shells(request, Fineness::coarse), {}, &ShellPeak::bits,
                                  &ShellPeak::bits);
    };
    REQUIRE(agrees());
    void* memory = nullptr;
    REQUIRE(cudaMalloc(&memory, size_t{1} << 50) == cudaErrorMemoryAllocation);
    CHECK(agrees());
    CHECK(cudaPeekAtLastError() == cudaSuccess);
    CHECK(agrees());
    CHECK(searches.fallbacks.count(gpu::Fallback::indexer) == 1);
}

}  // namespace
}  // namespace beambroker::test
