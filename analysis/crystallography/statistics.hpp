#pragma once

#include <array>
#include <bitset>
#include <map>
#include <mutex>
#include <span>

#include "core/report.hpp"
#include "core/results.hpp"
#include "core/time.hpp"

namespace beambroker {

/// Hit rate, indexing rate, cells and I/σ of a series so far, in memory that does not grow with it. Any thread may
/// call any member.
class CrystalStatistics {
public:
    static constexpr size_t recent_frames = 1000;
    static constexpr size_t most_bins = 100;

    /// The frames of a rotation series all have one cell, and only parts of reflections, so neither is counted.
    explicit CrystalStatistics(bool rotation) : rotation_{rotation} {}

    void add(const FrameResult& result);
    /// For a frame of a rotation series that came before its lattice, and so is analysed a second time.
    void add_again(const FrameResult& result);
    /// Whole reflections. Those that are overloaded are left out.
    void add(std::span<const Reflection> reflections);

    /// Empty until there is something to count.
    Summary summary() const;
    /// The same, but to only one caller in each half second.
    Summary summary_if_due(Clock::time_point now);

private:
    /// Of the frames for which a question was answered, those for which the answer was yes.
    struct Answers {
        uint64_t yes = 0;
        uint64_t of = 0;
        std::bitset<recent_frames> latest;

        void add(bool answer);
    };

    /// Only bins that hold something count against the limit, so a few stray cells do not blur the peak.
    class Distribution {
    public:
        void add(double value);
        Json json() const;

    private:
        double width_ = 0.05;
        std::map<int64_t, uint64_t> bins_;
        double count_ = 0;
        double mean_ = 0;
        double squares_ = 0;
    };

    /// Crystals whose cells are within 2% and 1.5° of their mean. The smallest of many clusters gives way to a new one.
    class Clusters {
    public:
        void add(const std::array<double, 6>& numbers);
        /// The largest few, the largest first.
        Json json() const;

    private:
        struct Cluster {
            std::array<double, 6> mean;
            uint64_t crystals;
        };
        std::vector<Cluster> list_;
    };

    struct Shell {
        uint64_t reflections = 0;
        double i_over_sigma = 0;
    };
    struct Totals {
        Answers hits;
        Answers indexed;
        Answers indexed_hits;
        uint64_t crystals = 0;
        std::array<Distribution, 6> cell;  ///< a, b, c, α, β, γ of those crystals
        Clusters clusters;
        std::array<Shell, 80> shells{};

        Json json() const;
    };
    static constexpr double shell_width_inv_A = 0.05;

    /// With the mutex held.
    void count_indexing(const FrameResult& result);

    const bool rotation_;
    mutable std::mutex mutex_;
    Totals totals_;
    Clock::time_point due_;
};

}  // namespace beambroker
