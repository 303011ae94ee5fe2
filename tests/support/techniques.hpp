#pragma once

#include "app/techniques.hpp"

namespace beambroker::test {

inline DeclarationsPtr all_techniques() {
    return std::make_shared<const Techniques>(standard_techniques());
}

}  // namespace beambroker::test
