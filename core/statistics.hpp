#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

/// What a series' hits, cells and intensities come to.
namespace beambroker {

/// Of the frames for which a question was answered, those for which the answer was yes.
struct Proportion {
    uint64_t yes = 0;
    uint64_t of = 0;

    std::optional<double> rate() const {
        return of > 0 ? std::optional{static_cast<double>(yes) / static_cast<double>(of)} : std::nullopt;
    }
};

/// Only the bins that hold something.
struct Histogram {
    double mean = 0;
    double deviation = 0;
    double bin_width = 0;
    std::vector<double> centers;
    std::vector<uint64_t> counts;
};

struct ResolutionShell {
    std::optional<double> d_max_A;  ///< the innermost has none
    double d_min_A = 0;
    uint64_t reflections = 0;
    double mean_i_over_sigma = 0;
};

struct StatisticsReport {
    Proportion hits;
    Proportion indexed;
    Proportion indexed_hits;
    Proportion recent_hits;
    Proportion recent_indexed;
    uint64_t crystals = 0;
    std::array<Histogram, 6> cell;  ///< a, b, c, α, β, γ of those crystals
    std::vector<ResolutionShell> shells;
};

}  // namespace beambroker
