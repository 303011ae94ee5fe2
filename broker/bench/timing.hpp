#pragma once

#include <algorithm>
#include <vector>

#include "broker/bench/usage.hpp"

namespace beambroker::bench {

/// One timed run of frames.
struct Timing {
    uint64_t frames = 0;
    double seconds = 0;
    std::vector<ThreadLoad> threads;

    double rate() const { return static_cast<double>(frames) / seconds; }
};

/// Gives `run(frames)` for as many frames as take about `seconds`, but no more than `most`. The shorter runs that find
/// that number also warm up.
template <class Run>
auto run_for(double seconds, uint64_t least, uint64_t most, const Run& run) {
    auto trial = run(std::min(least, most));
    while (trial.seconds < seconds / 10 && trial.frames * 8 < most) trial = run(trial.frames * 4);
    if (trial.seconds >= seconds) return trial;
    return run(std::clamp(static_cast<uint64_t>(trial.rate() * seconds), trial.frames, most));
}

}  // namespace beambroker::bench
