#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "analysis/sweep/joiner.hpp"
#include "analysis/sweep/partials.hpp"
#include "broker/workers.hpp"
#include "core/pending_work.hpp"
#include "core/task_thread.hpp"

namespace beambroker {

/// Indexes a rotation series as it runs, has the frames that came before its lattice analysed again, and adds up the
/// parts of its reflections. Any thread may call any member.
class SweepRun {
public:
    struct Parts {
        WorkerPool& workers;
        const fft::Selector& fft;
        std::atomic<bool>& given_up;
        /// From files, every frame waits for the last lattice, so that results do not depend on timing.
        bool only_at_the_end;
        /// Empty if frames are not saved. It gives nothing for a frame that is not yet, and has one caller at a time.
        std::function<std::optional<Frame>(uint64_t)> read_back;
        std::function<void(ResultPtr)> replace;  ///< a frame's earlier result
        std::function<void(std::vector<Reflection>)> take_sums;
    };

    SweepRun(Parts parts, const Scan& scan, PlanPtr plan);
    ~SweepRun();
    SweepRun(const SweepRun&) = delete;
    SweepRun& operator=(const SweepRun&) = delete;

    void use(PlanPtr plan);
    /// For the frames that arrive now. Null until there is one.
    std::shared_ptr<const SweepModel> model() const;
    /// A frame's first result, whatever its outcome, once it has been handed to the writer.
    void add(const FrameResult& result);
    /// After the last of those, with the frames stored. It waits for all that is left, unless raw frames are kept
    /// waiting meanwhile, and gives the warnings.
    std::vector<std::string> finish(const std::atomic<bool>& input_stalled);

    /// Nothing unless the series is indexed, or was for a while.
    std::optional<SweepReport> report() const;

private:
    /// With the mutex held.
    void post_advance();
    /// Indexes or refines, and integrates the frames that wait.
    void advance();
    void solve();
    void catch_up();
    void add_parts(uint64_t frame, std::span<const Reflection> parts);
    void add_second(FrameResult result);

    const Parts parts_;
    const Scan scan_;

    mutable std::mutex mutex_;
    PlanPtr plan_;
    sweep::Joiner joiner_;
    uint64_t frames_tried_ = 0;
    bool advancing_ = false;
    RangeSet early_;
    SweepReport report_{.absent = "too few frames so far"};
    std::shared_ptr<const SweepModel> model_;
    bool outdated_ = false;  // by a change of the settings
    bool lost_ = false;      // its last refinement failed
    std::string failure_;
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
