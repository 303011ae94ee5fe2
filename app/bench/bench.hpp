#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/bench/report.hpp"
#include "broker/executor/worker_pool.hpp"
#include "config/load.hpp"
#include "gpu/fft/selector.hpp"

namespace beambroker::bench {

struct Options {
    std::vector<std::string> parts;    ///< empty for all
    std::vector<std::string> frames;   ///< "light", "typical" or "heavy"
    std::vector<std::string> inputs;   ///< files of real frames
    std::vector<std::string> lists;    ///< files of real spots
    std::vector<std::string> finders;  ///< empty for that of the settings
    std::string detector = "16M";
    std::optional<std::string> directory;
    double seconds = 1.5;
    double write_MB = 16'000;
    uint64_t distinct_frames = 16;
    bool json = false;
};

/// What a technique's measurement has. It runs on a thread in the first worker's place, and adds its rows to the
/// report.
struct Context {
    const Options& options;
    const SettingsSources& sources;
    const Compute& compute;
    std::function<const fft::Selector&()> fft;  ///< waits for the probes, which use the GPU
    gpu::Fallbacks& fallbacks;
    Report& report;
};

struct Part {
    std::string name;
    std::function<void(const Context&)> measure;
    bool is_pinned = true;  ///< otherwise it has threads of its own, and runs on any core
};

/// Without the masks, regions and geometry, which belong to a detector of another size.
SettingsSources for_any_detector(const Settings& settings);

/// Measures those of the daemon's own parts and of the `further` ones that are asked for. One that fails is noted in
/// the report, and the rest go on.
Report run(const SettingsSources& sources, const Options& options, const std::vector<Part>& further);

}  // namespace beambroker::bench
