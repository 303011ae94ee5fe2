#pragma once

#include <algorithm>
#include <vector>

#include "app/bench/usage.hpp"
#include "core/parallel.hpp"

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
    // A short run is slower than a long one, so the first estimate may fall short.
    while (trial.seconds < 0.7 * seconds && trial.frames < most) {
        const bool too_short = trial.seconds < seconds / 10 && trial.frames * 8 < most;
        const uint64_t frames = too_short ? trial.frames * 4 : static_cast<uint64_t>(trial.rate() * seconds);
        trial = run(std::clamp(frames, trial.frames + 1, most));
    }
    return trial;
}

}  // namespace beambroker::bench
