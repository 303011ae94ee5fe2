#pragma once

#include <vector>

#include "analysis/ncs/ncs.hpp"

namespace beambroker::ncs {

/// As Model::penalty describes it. Throws if the options give no mask, or one that is 0 everywhere.
std::vector<float> penalty_of(const Options& options);

}  // namespace beambroker::ncs
