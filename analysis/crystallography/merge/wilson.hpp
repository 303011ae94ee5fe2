#pragma once

#include "analysis/crystallography/merge/sums.hpp"

namespace beambroker::merging {

/// The mean intensity against resolution.
class WilsonCurve {
public:
    /// There is at least one.
    explicit WilsonCurve(const Reflections& reflections);

    /// It is positive.
    double expected(const Unique& unique) const;
    /// In Å², for a protein's atoms, beyond 4 Å. Nothing unless the data reach well past that.
    std::optional<double> b_factor() const;

private:
    struct Point {
        double inverse_d2;
        double log_mean;
        bool significant;
    };

    std::vector<Point> points_;
};

struct Amplitude {
    double value;
    double sigma;
};

/// French and Wilson's: the mean and the spread of |F|, given a measured intensity and Wilson's distribution about the
/// expected one. Weak and negative intensities so get small, positive amplitudes.
Amplitude amplitude_of(double intensity, double sigma, double expected, bool centric);

}  // namespace beambroker::merging
