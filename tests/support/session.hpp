#pragma once

namespace beambroker::test {

int run_tests(int count, char** words);

/// Which engines the tests in analysis/ exercise. Each test program defines it.
bool engines_on_gpu();

}  // namespace beambroker::test
