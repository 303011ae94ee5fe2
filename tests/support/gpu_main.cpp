#include <algorithm>
#include <iostream>
#include <string_view>

#include "gpu/device.hpp"
#include "tests/support/session.hpp"

bool beambroker::test::engines_on_gpu() {
    return true;
}

int main(int count, char** words) {
    const bool only_listing =
        std::any_of(words, words + count, [](std::string_view word) { return word.starts_with("--list"); });
    if (const auto device = beambroker::gpu::find_device(); !only_listing && !device.usable) {
        std::cout << "SKIPPED: there is no GPU: " << device.description << '\n';
        return 77;
    }
    return beambroker::test::run_tests(count, words);
}
