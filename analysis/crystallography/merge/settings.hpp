#pragma once

#include "config/group.hpp"

namespace beambroker {

struct MergeSettings : SettingsGroup {
    bool enabled = flag("enabled", true, "Whether intensities are scaled and merged, in a series that has any.");
    std::optional<double> d_min_A = optional<double>(
        "d_min_A", {.min = 0.1, .max = 100}, "The high-resolution limit. With null, it is where CC1/2 falls to 0.3.");
    std::optional<std::string> data_set = optional<std::string>(
        "data_set", {.max_length = 200},
        "Series that have the same name here are merged together. With null, each series is merged by itself.");
    std::optional<std::string> split_by = optional<std::string>(
        "split_by", {.max_length = 200},
        "A key of each frame's user data. Frames that have the same value there are also merged by themselves.");
    uint64_t max_observations = get<uint64_t>(
        "max_observations", 20'000'000, {.min = 1000, .max = 2e9},
        "Later observations are left out, with a warning. Each takes 24 bytes, and 48 more while they are scaled.");
};

}  // namespace beambroker
