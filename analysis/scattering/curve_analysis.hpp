#pragma once

#include <atomic>

#include "analysis/scattering/fit/model.hpp"
#include "analysis/scattering/reducer.hpp"
#include "analysis/series_analysis.hpp"
#include "core/pending_work.hpp"
#include "core/task_thread.hpp"

namespace beambroker::saxs {

/// What is said of a series before its frames come.
struct Prepared {
    bool is_buffer = false;
    MonitorLog monitor;
    // As they were found when the series first began. It begins again if frames were late.
    std::vector<Buffer> buffers;
    std::optional<std::vector<Bracketed>> waiting_samples;
    std::function<void(Buffer::Average)> to_next_buffer;
};

/// The small-angle scattering of one series. One thread reduces and another fits, so that slow fits cost no frame its
/// place in the average.
class CurveAnalysis final : public SeriesAnalysis {
public:
    using Promise = std::function<void(Buffer::Average)>;

    /// `plan` has a profile. `promise` is given if the series is a buffer, or awaits the next one.
    CurveAnalysis(const SeriesContext& series, const PlanPtr& plan, Promise promise);
    ~CurveAnalysis() override;

    void admit(const Frame& frame, const Plan& plan, FrameContext& context) override;
    void take_written(const ResultPtr& result, const FrameRecord& record) override;
    void close(const RangeSet& arrived) override;
    void tick() override;
    bool needs_order() const override { return true; }
    Effort effort_to_finish() const override { return Effort::some; }
    std::vector<SeriesResult> finish() override;
    void describe(SeriesReport& report) const override;

private:
    void post(std::function<void()> task, size_t bytes = 0);
    // On the thread that reduces.
    void advance();
    void conclude();
    void finish_waiting_samples();
    void hand_on(Batch batch);
    // On either.
    void give_out(Batch batch);
    void write(ResultPtr row);
    void flush_rows();
    // On the thread that fits.
    void fit(Batch& batch);
    /// What is worked out only for the whole series.
    void interpret(Batch& batch);
    void take_highest_peak(Batch& batch);

    const SeriesContext& series_;
    const std::shared_ptr<Prepared> prepared_ = series_.prepared->get<Prepared>();
    Promise promise_;
    const bool is_buffer_ = prepared_->is_buffer;
    const Sample sample_;
    FrameOrder order_;
    Reducer reducer_;
    bool concluded_ = false;
    Clock::time_point average_shown_;
    std::optional<Model> model_;
    std::atomic<bool> given_up_ = false;
    std::atomic<bool> needs_ticks_ = false;
    std::atomic<bool> average_queued_ = false;

    mutable std::mutex mutex_;
    Report report_;
    std::vector<std::string> warnings_;
    std::string failure_;
    bool ended_ = false;
    std::vector<ResultPtr> rows_;
    std::optional<Reduced> average_;
    std::map<std::string, Reduced> further_;  // by their names in the files
    std::vector<std::string> unfinished_samples_;

    PendingWork work_;
    PendingWork::Ticket unconcluded_ = work_.add();
    TaskThread fit_thread_;
    TaskThread thread_;
};

}  // namespace beambroker::saxs
