#pragma once

#include <atomic>

#include "analysis/saxs/model.hpp"
#include "broker/series/saxs_reducer.hpp"
#include "broker/workers.hpp"
#include "core/pending_work.hpp"
#include "core/task_thread.hpp"

namespace beambroker::saxs {

/// The small-angle scattering of one series. One thread reduces and another fits, so that slow fits cost no frame its
/// place in the average. Any thread may call any member.
class Run {
public:
    struct Parts {
        const WorkerPool& workers;
        gpu::Fallbacks& fallbacks;
        bool live;  ///< fits that fall behind are skipped
        std::shared_ptr<MonitorLog> commanded;
        std::optional<Buffer> buffer;                          ///< to be subtracted
        std::optional<std::promise<Buffer::Average>> promise;  ///< if it is one
        std::function<void(std::vector<ResultPtr>)> write;
        std::function<void(Reduced)> publish;
    };

    /// `plan` has a profile.
    Run(Parts parts, const PlanPtr& plan);
    ~Run();
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;

    /// The frame has arrived, and `add` will follow. It never waits.
    void expect(uint64_t frame);
    /// It waits while the queue is full, unless the frame has no values.
    void add(Exposure frame);
    /// No further frames will arrive.
    void close();
    /// To be called many times a second.
    void tick();
    /// After the last `add`: waits for the rest, and gives the series' average if it has one. What is left of the fits
    /// is given up if raw frames are kept waiting meanwhile.
    std::optional<Reduced> finish(const std::atomic<bool>& input_stalled);

    Report report() const;
    std::vector<std::string> warnings() const;

private:
    void post(std::function<void()> task, size_t bytes = 0);
    // On the thread that reduces.
    void advance();
    void conclude();
    void hand_on(Batch batch);
    // On either.
    void give_out(Batch batch);
    void write(ResultPtr row);
    void flush_rows();
    /// On the thread that fits.
    void fit(Batch& batch);

    Parts parts_;
    const bool is_buffer_;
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
    std::vector<ResultPtr> rows_;
    std::optional<Reduced> average_;

    PendingWork work_;
    PendingWork::Ticket unconcluded_ = work_.add();
    TaskThread fit_thread_;
    TaskThread thread_;
};

}  // namespace beambroker::saxs
