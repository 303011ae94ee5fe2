#include "tests/support/session.hpp"

bool beambroker::test::engines_on_gpu() {
    return false;
}

int main(int count, char** words) {
    return beambroker::test::run_tests(count, words);
}
