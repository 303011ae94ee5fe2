#pragma once

#include <functional>

#include "core/simd.hpp"
#include "tests/support/catch.hpp"

// After core/simd.hpp, which says what the instruction sets are.
#include <hwy/targets.h>

namespace beambroker::test {

/// Runs `check` with each instruction set that is compiled and that this processor has.
inline void for_each_target(const std::function<void()>& check) {
    struct Restore {
        ~Restore() { hwy::SetSupportedTargetsForTest(0); }
    } const restore;
    for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
        CAPTURE(hwy::TargetName(target));
        hwy::SetSupportedTargetsForTest(target);
        check();
    }
}

}  // namespace beambroker::test
