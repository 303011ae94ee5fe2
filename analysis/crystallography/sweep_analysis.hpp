#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "analysis/crystallography/index/sweep_model.hpp"
#include "analysis/crystallography/statistics.hpp"
#include "analysis/crystallography/sweep/course.hpp"
#include "analysis/crystallography/sweep/joiner.hpp"
#include "analysis/crystallography/sweep/partials.hpp"
#include "analysis/series_analysis.hpp"
#include "core/pending_work.hpp"
#include "core/task_thread.hpp"

namespace beambroker {

/// Indexes a rotation series as it runs, has the frames that came before its lattice analysed again, and adds up the
/// parts of its reflections. From files, every frame waits for the last lattice.
class SweepAnalysis final : public SeriesAnalysis {
public:
    /// Gets whole reflections, with the lattice of the series so far.
    using TakeWhole = std::function<void(const SweepModel&, std::span<const Reflection>)>;

    SweepAnalysis(const SeriesContext& series, PlanPtr plan, std::shared_ptr<CrystalStatistics> statistics,
                  TakeWhole take_whole);
    ~SweepAnalysis() override;

    void admit(const Frame& frame, const Plan& plan, FrameContext& context) override;
    void take_written(const ResultPtr& written, const FrameRecord& record) override;
    void change(const PlanPtr& plan) override;
    Effort effort_to_finish() const override;
    std::vector<SeriesResult> finish() override;
    /// It says nothing unless the series is indexed, or was for a while.
    void describe(SeriesReport& report) const override;

private:
    /// With the mutex held. Null for a frame that has no lattice.
    StageInputPtr input_for(uint64_t frame);
    /// With the mutex held.
    void post_advance();
    /// Indexes or refines, and integrates the frames that wait.
    void advance();
    void solve();
    void catch_up();
    void add_parts(uint64_t frame, std::span<const Reflection> parts);
    void add_second(FrameResult result);
    void add_sums(std::vector<Reflection> sums);
    /// With the mutex held.
    std::vector<std::string> last_warnings() const;

    const SeriesContext& series_;
    const std::function<std::optional<Frame>(uint64_t)> read_back_ = series_.frame_reader();
    const std::shared_ptr<CrystalStatistics> statistics_;
    const TakeWhole take_whole_;
    const sweep::Wedges wedges_;
    const Scan scan_ = wedges_.list().front().scan;

    mutable std::mutex mutex_;
    PlanPtr plan_;
    sweep::Joiner joiner_;
    uint64_t frames_tried_ = 0;
    bool advancing_ = false;
    RangeSet early_;
    SweepReport report_{.absent = "too few frames so far"};
    std::shared_ptr<const sweep::Course> course_;
    std::map<std::pair<size_t, uint64_t>, StageInputPtr> inputs_;  // the latest, by wedge and by degree
    bool outdated_ = false;                                        // by a change of the settings
    bool lost_ = false;                                            // its last refinement failed
    std::string failure_;
    std::vector<std::string> warnings_;
    uint64_t caught_up_ = 0;

    std::mutex partials_mutex_;
    sweep::Partials partials_;
    uint64_t frames_added_ = 0;

    RangeSet sent_again_;  // only `advance` touches it
    PendingWork second_analyses_;
    PendingWork advances_;
    std::optional<TaskThread> thread_;
};

}  // namespace beambroker
