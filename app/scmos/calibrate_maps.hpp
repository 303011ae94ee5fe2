#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "app/scmos/calibrate_moments.hpp"

namespace beambroker::ncs {

/// The numbers are stored in the file of maps.
enum Flag : uint8_t { measured = 0, median_gain = 1, dead = 2 };

/// The medians over one flat series' lit pixels.
struct Level {
    double signal_adu = 0;
    double gain = 0;
    double flicker = 0;   ///< as a share of the mean signal
    std::string refusal;  ///< why it has no part in the gains; empty if it has
};

struct Gains {
    std::vector<float> gain;  ///< NaN for a dead pixel
    std::vector<uint8_t> flags;
    std::vector<Level> levels;  ///< in the order given
    double median = 0;
    double median_error = 0;  ///< of one pixel's gain, as a share of it
};

/// Fits variance against mean at each pixel. Throws if no pixel can be measured.
Gains gains_of(const Moments& dark, const std::vector<Moments>& flats);

/// Of the values that are not NaN; NaN if there are none.
double median_of(std::vector<float> values);

}  // namespace beambroker::ncs
