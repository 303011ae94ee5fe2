#pragma once

#include "analysis/roi/roi.hpp"

namespace beambroker {

/// What `RoiSums::add` makes of these runs.
RoiSums sum_runs(const Image& image, std::span<const Run> runs);

}  // namespace beambroker
