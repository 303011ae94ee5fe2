#include <cuda_runtime_api.h>

#include "analysis/scattering/fit/model.hpp"
#include "analysis/scattering/settings.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

TEST_CASE("when the GPU fails the CPU gives the ellipsoid's intensity, and the next evaluation is clean", "[refusal]") {
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    saxs::Model model{true, fallbacks};
    model.set_points({{0.005, 0.05}});
    const saxs::Particles disc = settings_with({})->analysis.get<saxs::Settings>().fit.model;
    const auto check = [&](uint64_t failures) {
        CHECK(model.intensity(disc, saxs::Precision::full)[1] == Approx(54.85258470).epsilon(1e-9));
        CHECK(fallbacks.count(gpu::Fallback::model) == failures);
        CHECK(cudaPeekAtLastError() == cudaSuccess);
    };
    check(0);
    fallbacks.force(gpu::Fallback::model);
    check(1);
    check(1);
    void* memory = nullptr;
    REQUIRE(cudaMalloc(&memory, size_t{1} << 50) == cudaErrorMemoryAllocation);
    check(2);
    check(2);
    CHECK(problems.summary().health == Health::warning);
}

}  // namespace
}  // namespace beambroker::test
