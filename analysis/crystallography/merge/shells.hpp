#pragma once

#include "analysis/crystallography/merge/sums.hpp"

namespace beambroker::merging {

/// A figure that too few reflections leave open is NaN.
struct ShellStatistics {
    double d_max_A;
    double d_min_A;
    uint64_t observations;
    uint64_t unique;
    double completeness;
    double multiplicity;
    double i_over_sigma;
    double r_meas;
    double r_pim;
    double r_split;
    double cc_half;
    double cc_anomalous;
};

struct MergingStatistics {
    ShellStatistics overall;
    std::vector<ShellStatistics> shells;  ///< of equal volume
};

/// `possible` has the 1/d² of all reflections that could be measured, sorted. The shells lie between those two 1/d².
MergingStatistics statistics_of(const Reflections& reflections, std::span<const float> possible,
                                double least_inverse_d2, double greatest_inverse_d2);

/// The 1/d² at which CC½ falls to 0.3, or else the greatest. Throws if there are too few equivalents to tell, or if
/// they agree nowhere.
double resolution_limit(const Reflections& reflections);

/// Throws, with the reason, unless there are enough for statistics.
void require_equivalents(const Reflections& reflections);

}  // namespace beambroker::merging
