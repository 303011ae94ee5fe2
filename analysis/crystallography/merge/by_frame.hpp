#pragma once

#include "analysis/crystallography/merge/sums.hpp"

namespace beambroker::merging {

/// A run of frames. Frames are counted on through all series, each up to its last with an observation.
struct FrameStatistics {
    uint64_t last_frame;
    double scale;
    double b_A2;
    double i_over_sigma;  ///< of single observations
    double r_meas;
    double completeness;  ///< of all frames up to its last
};

/// For up to 40 runs. Those without observations are left out. `possible` is the number of reflections.
std::vector<FrameStatistics> statistics_by_frame(const Table& table, const Reflections& reflections, double possible);

/// Whether it goes into the merged data.
bool is_merged(const Row& row, bool on_still);

}  // namespace beambroker::merging
