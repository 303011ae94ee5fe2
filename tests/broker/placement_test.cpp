#include "broker/executor/placement.hpp"

#include <future>

#include "tests/support/catch.hpp"

namespace beambroker::test {
namespace {

std::vector<Card> two_nodes() {
    return {{2, parse_cores("0-3\n")}, {5, parse_cores("4-5,7")}};
}

TEST_CASE("workers take the GPUs in turn, and are not pinned unless that is asked for") {
    CHECK(place_workers(3, two_nodes(), {0, 1, 4}, Pinning::none) ==
          std::vector<WorkerPlace>{{2, {}}, {5, {}}, {2, {}}});
    CHECK(place_workers(2, {}, {0, 1}, Pinning::numa) == std::vector<WorkerPlace>(2));
}

TEST_CASE("a pinned worker gets allowed cores near its GPU, or any where there are none") {
    CHECK(place_workers(2, two_nodes(), {1, 2, 6, 7}, Pinning::numa) ==
          std::vector<WorkerPlace>{{2, {1, 2}}, {5, {7}}});
    CHECK(place_workers(2, two_nodes(), {1, 2}, Pinning::numa) == std::vector<WorkerPlace>{{2, {1, 2}}, {5, {}}});
    CHECK(place_workers(5, two_nodes(), {1, 2, 6, 7}, Pinning::cores) ==
          std::vector<WorkerPlace>{{2, {2}}, {5, {7}}, {2, {1}}, {5, {7}}, {2, {2}}});
    CHECK(place_workers(2, two_nodes(), {1, 2}, Pinning::cores) == std::vector<WorkerPlace>{{2, {2}}, {5, {1}}});
    CHECK(place_workers(3, {}, {4, 9}, Pinning::cores) == std::vector<WorkerPlace>{{{}, {9}}, {{}, {4}}, {{}, {9}}});
}

TEST_CASE("a list of cores that cannot be read names none") {
    for (const char* list : {"", "x", "3-1", "-1", "0-99999999"}) CHECK(parse_cores(list).empty());
}

TEST_CASE("taking a seat binds that thread only") {
    const Cores before = allowed_cores();
    const auto seated = [&] {
        move_thread_to({{}, {before.back()}});
        return allowed_cores();
    };
    CHECK(std::async(std::launch::async, seated).get() == Cores{before.back()});
    CHECK(allowed_cores() == before);
}

}  // namespace
}  // namespace beambroker::test
