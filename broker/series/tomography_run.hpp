#pragma once

#include <atomic>
#include <mutex>

#include "analysis/tomography/reconstruct.hpp"
#include "broker/workers.hpp"
#include "core/pending_work.hpp"
#include "core/task_thread.hpp"

namespace beambroker::tomography {

/// One frame's rows on their way through a worker.
struct Parcel {
    uint64_t id = 0;
    ScanPoint point;
    TakenRows rows;
};

/// The tomography of one series. It gathers rows from the workers, and a thread of its own reconstructs them. Frames
/// whose analysis was skipped, or was done before other rows were chosen, are read back from the files. Any thread may
/// call any member.
class Run {
public:
    struct Parts {
        WorkerPool& workers;
        gpu::Fallbacks& fallbacks;
        const fft::Selector& fft;
        std::function<void(Preview, Purpose)> show;               ///< empty if nobody can watch
        std::function<std::optional<Frame>(uint64_t)> read_back;  ///< empty if frames are not saved
    };

    /// `plan` has the stage.
    Run(Parts parts, const PlanPtr& plan);
    ~Run();
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;

    /// Null if the frame has no part in a slice.
    std::shared_ptr<Parcel> expect(uint64_t id, const ScanPoint& point);
    /// It never waits.
    void add(Parcel& parcel, Outcome outcome, const Plan& plan);
    void use(const PlanPtr& plan);
    /// To be called many times a second.
    void tick();
    /// After the last `add`: makes the slices. That is given up if raw frames are kept waiting meanwhile.
    std::vector<SeriesResult> finish(const std::atomic<bool>& input_stalled);

    Report report() const;
    std::vector<std::string> warnings() const;

private:
    // On its thread.
    Reconstruction update(Purpose purpose);
    void catch_up(Purpose purpose);
    FallingBackGridder& gridder();

    Parts parts_;
    std::atomic<bool> given_up_ = false;
    std::unique_ptr<FallingBackGridder> gridder_;

    mutable std::mutex mutex_;
    PlanPtr plan_;
    std::shared_ptr<const RowChoice> choice_;  // null while the stage is off
    ScanRows scan_;
    std::map<uint64_t, ScanPoint> lacking_;
    uint64_t without_angle_ = 0;
    uint64_t forgotten_ = 0;
    bool changed_ = false;
    bool finishing_ = false;
    Clock::time_point next_preview_;
    Report report_;
    std::vector<std::string> doubts_;
    std::string failure_;

    PendingWork work_;
    TaskThread thread_;
};

}  // namespace beambroker::tomography
