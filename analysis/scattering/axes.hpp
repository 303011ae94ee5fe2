#pragma once

#include "analysis/plan.hpp"
#include "analysis/scattering/average.hpp"
#include "analysis/scattering/results.hpp"
#include "analysis/scattering/settings.hpp"

namespace beambroker::saxs {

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

/// In words, what was done to a series' counts, apart from what is the sample's own.
std::string recipe_of(const Plan& plan);

}  // namespace beambroker::saxs
