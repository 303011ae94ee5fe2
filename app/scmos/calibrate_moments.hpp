#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/scan_plan.hpp"
#include "input/frame_source.hpp"

namespace beambroker::ncs {

/// With fewer, a variance is uncertain by more than a third.
constexpr uint64_t least_frames = 16;

/// Each pixel's mean and variance over one series, in ADU.
struct Moments {
    uint32_t width = 0;
    uint32_t height = 0;
    uint64_t frames = 0;  ///< that were used
    uint64_t unusable_frames = 0;
    std::string first_defect;
    double level_spread = 0;  ///< the standard deviation of the frames' mean values
    std::vector<float> mean;  ///< NaN for a pixel that is seldom or never valid
    /// In a flat series it is without the part that follows the whole frame, and NaN for a pixel that was saturated.
    std::vector<float> variance;
};

/// Reads each frame once, and keeps none. Of a scan that has frames of this role, it takes only those.
Moments moments_of(FrameSource& source, FrameRole role);

}  // namespace beambroker::ncs
