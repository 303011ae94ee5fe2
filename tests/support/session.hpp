#pragma once

#include <cstdint>

namespace beambroker::test {

int run_tests(int count, char** words);

/// For the properties and the mutations: BEAMBROKER_TEST_SEED, or else 1.
uint64_t test_seed();

/// Which engines the tests in analysis/ exercise. Each test program defines it.
bool engines_on_gpu();

}  // namespace beambroker::test
