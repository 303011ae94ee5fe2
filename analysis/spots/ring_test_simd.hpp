#pragma once

#include <span>

#include "analysis/stage.hpp"

namespace beambroker {

/// Lists in order the columns of the pixels in row `y` that RingTest finds strong. `room` holds a row and
/// `spare_lanes`.
std::span<const uint32_t> columns_above_rings(const Image& image, const RingThresholds& thresholds, uint32_t y,
                                              std::span<uint32_t> room);

}  // namespace beambroker
