#pragma once

#include "analysis/powder/arcs.hpp"
#include "analysis/powder/calibrant.hpp"
#include "analysis/powder/match.hpp"
#include "core/report.hpp"
#include "core/series.hpp"

namespace beambroker::powder {

struct Calibration {
    std::string calibrant;
    double wavelength_A = 0;
    double pixel_x_m = 0;
    double pixel_y_m = 0;
    uint32_t width = 0;
    uint32_t height = 0;
    Rings rings;
    std::optional<Pose> pose;  ///< only if it is sound
    std::string absent;        ///< why there is none
    size_t rings_seen = 0;
    double scatter_px = 0;  ///< of short stretches of those about where the pose has them

    /// A pyFAI calibration. There is a pose.
    std::string poni() const;
};

/// Adds frames up. A pixel that is masked, or invalid in any of them, is NaN.
class PatternSum {
public:
    explicit PatternSum(const SeriesHeader& header);

    /// Throws if it cannot be decoded.
    void add(const EncodedImage& image);
    size_t frames() const { return frames_; }
    /// Without whole rows and columns of zeros, which are gaps.
    Pattern pattern() const;

private:
    PixelLimits limits_;
    Pattern sum_;
    size_t frames_ = 0;
};

/// Of the geometry it takes only the wavelength and the pixel size. Throws if either is not known, or if the detector
/// is not one flat panel.
void require_fit_to_calibrate(const Geometry& geometry);
Calibration calibrate(const Pattern& pattern, const Calibrant& calibrant, const Geometry& geometry);

Json to_json(const Calibration& calibration);
/// From that.
std::string in_words(const Json& calibration);

}  // namespace beambroker::powder
