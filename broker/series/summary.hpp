#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/report.hpp"
#include "core/results.hpp"

namespace beambroker {

/// What the analysed frames of a series come to so far, whatever their layouts.
class ResultSummary {
public:
    void add(const FrameResult& result);

    /// Fills in the counts of flagged frames, and warns of overloads.
    void describe(SeriesReport& report) const;
    std::vector<std::pair<std::string, double>> mean_stage_time_s() const;

private:
    struct StageTime {
        std::string stage;
        double total_s = 0;
        uint64_t frames = 0;
    };

    std::vector<StageTime> times_;
    std::map<std::string, uint64_t> flagged_;
    uint64_t cells_judged_ = 0;
    uint64_t cells_too_large_ = 0;
    float least_transmission_ = 1;
    bool saturated_ = false;
};

}  // namespace beambroker
