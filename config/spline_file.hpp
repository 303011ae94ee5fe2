#pragma once

#include <cstdint>
#include <string_view>

#include "core/distortion.hpp"

namespace beambroker {

/// Fit2D's file of a spatial distortion, which a PONI file may name.
struct SplineFile {
    Distortion distortion;
    uint32_t width = 0;
    uint32_t height = 0;
    double pixel_x_m = 0;
    double pixel_y_m = 0;
};

SplineFile parse_spline_file(std::string_view text);

}  // namespace beambroker
