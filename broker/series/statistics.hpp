#pragma once

#include <bitset>
#include <map>
#include <mutex>
#include <span>

#include "core/results.hpp"
#include "core/statistics.hpp"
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

    /// Nothing until there is something to count.
    std::optional<StatisticsReport> report() const;
    /// The same, but to only one caller in each half second.
    std::optional<StatisticsReport> report_if_due(Clock::time_point now);

private:
    class Answers {
    public:
        void add(bool yes);
        Proportion all() const { return all_; }
        Proportion recent() const { return {latest_.count(), std::min<uint64_t>(all_.of, recent_frames)}; }

    private:
        Proportion all_;
        std::bitset<recent_frames> latest_;
    };

    /// Only bins that hold something count against the limit, so a few stray cells do not blur the peak.
    class Distribution {
    public:
        void add(double value);
        Histogram histogram() const;

    private:
        double width_ = 0.05;
        std::map<int64_t, uint64_t> bins_;
        double count_ = 0;
        double mean_ = 0;
        double squares_ = 0;
    };

    struct Shell {
        uint64_t reflections = 0;
        double i_over_sigma = 0;
    };
    static constexpr double shell_width_inv_A = 0.05;

    /// With the mutex held.
    void count_indexing(const FrameResult& result);

    const bool rotation_;
    mutable std::mutex mutex_;
    Answers hits_;
    Answers indexed_;
    Proportion indexed_hits_;
    uint64_t crystals_ = 0;
    std::array<Distribution, 6> cell_;
    std::array<Shell, 80> shells_{};
    Clock::time_point due_;
};

}  // namespace beambroker
