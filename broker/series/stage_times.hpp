#pragma once

#include "core/results.hpp"

namespace beambroker {

/// How long each stage took for the analysed frames of a series, whatever their layouts.
class StageTimes {
public:
    void add(const FrameResult& result);
    std::vector<std::pair<std::string, double>> means_s() const;

private:
    struct StageTime {
        std::string stage;
        double total_s = 0;
        uint64_t frames = 0;
    };

    std::vector<StageTime> times_;
};

}  // namespace beambroker
