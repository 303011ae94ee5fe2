#include "gpu/fallback.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

using gpu::Fallback;

TEST_CASE("the other route is not taken, and nothing is counted, while the device works") {
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    CHECK(gpu::with_fallback(fallbacks, Fallback::decode, [] { return 1; }, [] { return 2; }) == 1);
    CHECK(fallbacks.count(Fallback::decode) == 0);
    CHECK(problems.summary().health == Health::ok);
}

TEST_CASE("an injected failure is counted and reported, and the other route answers") {
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    fallbacks.force(Fallback::allocation);
    CHECK(gpu::with_fallback(fallbacks, Fallback::allocation, [] { return 1; }, [] { return 2; }) == 2);
    CHECK(fallbacks.count(Fallback::allocation) == 1);
    CHECK(fallbacks.count(Fallback::decode) == 0);
    REQUIRE(problems.summary().lines.size() == 1);
    CHECK_MENTIONS(problems.summary().lines[0], "forced failure");

    // With CUDA but no driver the error cannot be discharged, which is how a lost device looks.
    const bool lost = fallbacks.device_lost();
    CHECK(lost == !gpu::discharge_error());
    CHECK(problems.summary().health == (lost ? Health::degraded : Health::warning));
    CHECK(gpu::with_fallback(fallbacks, Fallback::allocation, [] { return 1; }, [] { return 2; }) == (lost ? 2 : 1));
}

TEST_CASE("a failure that is not the device's is not hidden by a fallback") {
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    const auto corrupt = []() -> int { throw CorruptChunk{"bad bytes"}; };
    CHECK(error_of([&] { gpu::with_fallback(fallbacks, Fallback::decode, corrupt, [] { return 2; }); }) == "bad bytes");
    CHECK(fallbacks.count(Fallback::decode) == 0);
}

TEST_CASE("a worker that gets no stream gives the CPU's result, and asks only once in a series") {
    const Picture picture = noisy_picture(90, 70, PixelType::uint16, 1, 1);
    Analyser on_cpu{picture.header()};
    on_cpu.analyse(picture.frame());

    Pipeline pipeline{true, on_cpu.fallbacks};
    on_cpu.fallbacks.force(Fallback::stream, 2);
    for (int frame = 0; frame < 2; ++frame) {
        const FrameResult result = pipeline.analyse(on_cpu.plan, picture.frame());
        CHECK(same_results(*on_cpu.plan, result, on_cpu.result));
        CHECK(std::get<int64_t>(result.values[on_cpu.plan->on_gpu_column]) == 0);
    }
    CHECK(on_cpu.fallbacks.count(Fallback::stream) == 1);
}

}  // namespace
}  // namespace beambroker::test
