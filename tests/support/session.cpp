#include "tests/support/session.hpp"

#include <cstdlib>
#include <string>

#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

namespace beambroker::test {

int run_tests(int count, char** words) {
    Catch::Session session;
    const int status = session.run(count, words);
    return status == 77 ? 1 : status;  // the status is a count, and 77 would read as "skipped"
}

uint64_t test_seed() {
    const char* given = std::getenv("BEAMBROKER_TEST_SEED");
    return given != nullptr ? std::stoull(given) : 1;
}

}  // namespace beambroker::test
