#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "config/spline_file.hpp"
#include "core/geometry.hpp"

namespace beambroker {

/// What pyFAI knows of a detector by its name.
struct NamedDetector {
    /// Its rows or its columns, in pixels before binning.
    struct Axis {
        uint32_t pixels = 0;  ///< 0 if the name does not fix it
        uint32_t module = 0;  ///< 0 if there are no gaps
        uint32_t gap = 0;
        uint32_t seam = 0;  ///< a narrow gap in the middle of each module
        uint32_t binning = 1;

        bool operator==(const Axis&) const = default;
    };

    PixelLayout layout = PixelLayout::flat;
    double pixel_m = 0;  ///< 0 if the name does not fix it
    Axis rows;
    Axis columns;
    bool round = false;  ///< its sensor is the disc that fits into the frame

    bool operator==(const NamedDetector&) const = default;
};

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
    NamedDetector detector;
    std::optional<SplineFile> spline;
    /// If it was calibrated with the correction for parallax. The material is empty if the file leaves both to the
    /// frames.
    struct Sensor {
        std::string material;
        std::optional<double> thickness_m;
    };
    std::optional<Sensor> parallax;

    /// Sets the pose of a detector whose pixel size `geometry` already holds.
    void place(Geometry& geometry, uint32_t width, uint32_t height) const;
};

Poni read_poni(const std::string& path);

}  // namespace beambroker
