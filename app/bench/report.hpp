#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "app/bench/usage.hpp"
#include "gpu/fallback.hpp"

namespace beambroker::bench {

using Numbers = std::vector<std::pair<std::string, double>>;

/// One figure, and what it is held against.
struct Row {
    std::string part;
    std::string name;
    std::string frame;
    std::string finder;
    double figure = 0;
    std::string unit;
    std::optional<double> limit;
    std::string limit_name;
    Numbers details;
    Numbers stage_time_ms;
    std::vector<ThreadLoad> threads;
};

struct FrameFacts {
    std::string name;
    uint32_t width = 0;
    uint32_t height = 0;
    double compressed_MB = 0;
    double compression_ratio = 0;
};

struct Report {
    std::string device;
    size_t workers = 0;
    std::vector<FrameFacts> frames;
    std::vector<Row> rows;
    uint64_t checked_results = 0;
    uint64_t wrong_results = 0;
    uint64_t fallbacks = 0;
    std::vector<std::string> failures;

    void count_result(bool right) {
        ++checked_results;
        if (!right) ++wrong_results;
    }
    void count_fallbacks(const gpu::Fallbacks& taken) {
        for (const gpu::Fallback fallback : gpu::all_fallbacks) fallbacks += taken.count(fallback);
    }

    std::string table() const;
    std::string json() const;
};

}  // namespace beambroker::bench
