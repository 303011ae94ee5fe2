#pragma once

#include <cstdint>
#include <vector>

#include "app/simulator/detector.hpp"

/// What spoils a real experiment's frames.
namespace beambroker::simulator {

/// The powder rings of hexagonal ice at this q: 1 on the strongest, and 0 between them.
double ice_rings(double q_inv_A);

/// 1 for each pixel behind a round stop, which sits a little off the beam, or behind the arm that holds it.
/// The gaps have no pixels, and are 0.
std::vector<uint8_t> beam_stop_shadow(const SeriesHeader& header);

/// Different pixels outside the gaps. Most read 50 to 5000 counts too many, and every fifth is saturated. Throws if
/// they would be more than a hundredth of the detector.
std::vector<HotPixel> random_hot_pixels(const SeriesHeader& header, uint32_t count, Random random);

}  // namespace beambroker::simulator
