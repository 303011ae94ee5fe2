#pragma once

#include "analysis/crystallography/index/sweep_model.hpp"
#include "analysis/crystallography/merge/corrections.hpp"
#include "analysis/crystallography/merge/data_set.hpp"
#include "analysis/crystallography/merge/merge.hpp"
#include "analysis/series_analysis.hpp"
#include "core/pending_work.hpp"
#include "core/task_thread.hpp"

namespace beambroker {

/// Merges a series' intensities as they come. One thread scales the whole data set again and again. That can take many
/// seconds, so another adds what came since to the last result, and reports. From files, it merges only at the end.
class MergeAnalysis final : public SeriesAnalysis {
public:
    /// The topic under which the daemon remembers the name of a series' data set.
    static constexpr const char* topic = "merge";

    MergeAnalysis(const SeriesContext& series, PlanPtr plan, merging::NamedDataSets& named);
    ~MergeAnalysis() override;

    void take(const FrameResult& result, const FrameRecord& record) override;
    /// For a rotation series, whose frames have only parts of reflections.
    void add_whole(const SweepModel& model, std::span<const Reflection> reflections);
    void change(const PlanPtr& plan) override;
    void tick() override;
    void close(const RangeSet& arrived) override;
    Effort effort_to_finish() const override;
    std::vector<SeriesResult> finish() override;
    /// It says nothing unless the series is merged, or was for a while.
    void describe(SeriesReport& report) const override;

private:
    /// What the series got when it was first to be merged.
    struct Membership {
        std::shared_ptr<merging::DataSet> data_set;
        uint32_t number;
        merging::Corrections corrections;
    };
    /// A result, and how many pieces are in it.
    struct Progress {
        std::optional<merging::Merged> merged;
        std::string absent;
        size_t pieces = 0;
    };

    static bool is_wanted(const Plan& plan);
    /// Null while it is not wanted.
    std::pair<const Membership*, PlanPtr> membership() const;
    Progress merge_all(size_t threads, const std::function<bool()>& given_up) const;
    Progress merge_at_the_end() const;
    void scale_again();
    void catch_up();
    Json report_on(const Progress& progress) const;
    void publish(Json report);
    void stop_threads();

    const SeriesContext& series_;
    merging::NamedDataSets& named_;
    const bool stills_;

    mutable std::mutex mutex_;
    PlanPtr plan_;
    std::optional<Membership> membership_;
    std::vector<uint8_t> frame_labels_;  // of a rotation series
    std::shared_ptr<const Json> report_;
    std::optional<Progress> scaled_;  // that `catch_up` has not yet taken over
    size_t pieces_scaled_ = 0;
    bool options_changed_ = false;
    bool scaling_ = false;
    bool catching_up_ = false;
    Clock::time_point scaling_due_;
    Clock::time_point report_due_;
    std::atomic<bool> stopping_ = false;

    Progress shown_;  // only `catch_up` touches it
    PendingWork tasks_;
    std::optional<TaskThread> scaling_thread_;
    std::optional<TaskThread> report_thread_;
};

}  // namespace beambroker
