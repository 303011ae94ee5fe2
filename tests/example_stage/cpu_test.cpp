#include "tests/example_stage/bench.hpp"
#include "tests/support/catch.hpp"

namespace beambroker::test {

TEST_CASE("the example stage counts the bright pixels that are valid") {
    BrightBench bench;
    CHECK(bench.count(*bench.stage.cpu_engine(), bench.pixels.data(), [] {}) == 2);
}

}  // namespace beambroker::test
