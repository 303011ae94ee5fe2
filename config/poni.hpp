#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/geometry.hpp"

namespace beambroker {

/// A pyFAI calibration. Axis 1 runs along the rows' index (slow), axis 2 along the columns' (fast).
struct Poni {
    double distance_m = 0;
    double poni1_m = 0;
    double poni2_m = 0;
    double rot1_rad = 0;
    double rot2_rad = 0;
    double rot3_rad = 0;
    std::optional<double> wavelength_m;
    std::optional<double> pixel1_m;  ///< as the file states it, or else as the detector that it names has it
    std::optional<double> pixel2_m;
    int orientation = 3;

    /// Sets the pose of a detector whose pixel size `geometry` already holds.
    void place(Geometry& geometry, uint32_t width, uint32_t height) const;
};

Poni read_poni(const std::string& path);

}  // namespace beambroker
