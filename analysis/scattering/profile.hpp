#pragma once

#include <vector>

#include "analysis/scattering/results.hpp"
#include "analysis/scattering/settings.hpp"
#include "core/results.hpp"

namespace beambroker::saxs {

/// Normalised intensities: those of the bins, and for fits in 2D then those of their sectors. An empty one is NaN.
struct Profile {
    std::vector<double> intensity;
    std::vector<double> variance;
    double divisor = 1;  ///< by which the counts were divided

    /// Less so many times the buffer.
    Profile minus(const Profile& buffer, double factor = 1) const;
    Profile times(double factor) const;
};

/// Adds up the frames that do not differ from the first. Each weighs as much as its divisor, so the result is the sum
/// of their counts over the sum of those, which has no bias however few the counts are.
class Average {
public:
    /// The frames are compared in the bins from `first_bin` up to `end_bin`, in steps so long that no two share a
    /// pixel.
    Average(const AverageSettings& settings, size_t first_bin, size_t end_bin, size_t step = 1)
        : settings_{settings}, first_bin_{first_bin}, end_bin_{end_bin}, step_{step} {}

    struct Verdict {
        bool accepted;
        double p_value;
    };
    Verdict offer(const Profile& frame);

    uint64_t frames() const { return frames_; }
    Profile mean() const;

private:
    /// The chance that two frames of one sample differ as much.
    double p_value_of(const Profile& frame) const;

    AverageSettings settings_;
    size_t first_bin_;
    size_t end_bin_;
    size_t step_;
    uint64_t frames_ = 0;
    Profile first_;
    Profile sums_;
    std::vector<double> weights_;
};

/// The places of a profile's values.
struct Axes {
    std::vector<double> q_inv_A;
    std::vector<double> azimuth_deg;  ///< empty unless fits are in 2D

    /// Without a profile it has no bins.
    static Axes of(const ResultLayout& layout, bool oriented);

    size_t bins() const { return q_inv_A.size(); }
    size_t values() const { return bins() * (1 + azimuth_deg.size()); }
    Curve curve_of(const Profile& profile) const;
    Curve pattern_of(const Profile& profile) const;
    /// The reverse. Bins that the curve lacks are empty. Throws if it has points that are not these bins.
    Profile profile_of(const Curve& curve, const Curve& pattern) const;

    bool operator==(const Axes&) const = default;
};

}  // namespace beambroker::saxs
