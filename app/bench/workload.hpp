#pragma once

#include <string>
#include <vector>

#include "analysis/plan.hpp"
#include "app/bench/bench.hpp"
#include "input/frame_source.hpp"

namespace beambroker::bench {

/// Frames that take turns.
struct FrameSet {
    std::string name;
    SeriesHeader header;
    std::vector<Frame> frames;

    /// The first `count` frames of `source`. Throws if one cannot be read.
    static FrameSet read(std::string name, FrameSource& source, uint64_t count, size_t threads);

    double mean_bytes() const;
    FrameFacts facts() const;
};

/// Frames, an analysis, and what the CPU engines make of each frame.
struct Workload : FrameSet {
    SettingsSources sources;  ///< of that analysis
    PlanPtr plan;
    std::vector<FrameResult> expected;

    /// Four ROIs are added unless the settings have some. An empty `finder` leaves the settings' own. Tables are
    /// taken over from `previous` where they hold.
    static Workload prepare(FrameSet frames, SettingsSources sources, const std::string& finder,
                            const PlanPtr& previous);

    /// With the names of the frames and the finder filled in.
    Row row(std::string part, std::string row_name, double figure, std::string unit) const;
};

/// The workers alone: from compressed frames in memory, pinned for a GPU, to checked results on the host.
void measure_engine(const char* part, const Workload& workload, const Compute& compute, const FrameContext& context,
                    double seconds, Report& report);

}  // namespace beambroker::bench
