#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/bench/report.hpp"
#include "config/load.hpp"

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
    double write_MB = 4000;
    uint64_t distinct_frames = 16;
    bool json = false;
};

/// Measures the parts asked for. One that fails is noted in the report, and the rest go on.
Report run(const SettingsSources& sources, const Options& options);

}  // namespace beambroker::bench
