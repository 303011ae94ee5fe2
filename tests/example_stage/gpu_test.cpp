#include "gpu/fallback.hpp"
#include "gpu/memory.hpp"
#include "tests/example_stage/bench.hpp"
#include "tests/support/catch.hpp"

namespace beambroker::test {

TEST_CASE("the example stage counts the same on the device") {
    const BrightBench bench;
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    const gpu::Stream stream{fallbacks};
    const gpu::DeviceArray<uint16_t> image{stream, bench.pixels};
    CHECK(bench.count(*bench.stage.gpu_engine(stream), image.data(), [&] { stream.wait(); }) == 2);
}

}  // namespace beambroker::test
