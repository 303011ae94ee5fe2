#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "config/settings.hpp"
#include "core/report.hpp"
#include "core/results.hpp"
#include "core/time.hpp"

namespace beambroker {

/// The hit veto of one series. Every frame that it admits leaves once, by `keep` or by `drop`, and only a result that
/// comes in time and shows a blank leads to `drop`. A frame is held to the settings that it arrived under. Any thread
/// may call any member. It has no thread of its own.
class Veto {
public:
    /// They are called with the veto locked, and must not wait.
    struct Outlets {
        std::function<void(const FramePtr&)> keep;
        std::function<void(const FramePtr&)> drop;
    };
    /// Unless it is `live`, `wait_s` does not apply: files can be read again, so their frames are in no danger.
    Veto(bool rotation, bool live, Outlets outlets) : rotation_{rotation}, live_{live}, outlets_{std::move(outlets)} {}

    /// The last column of the results, where it applies.
    std::optional<Column> column(const VetoSettings& settings) const;
    /// Why it is wanted, but will keep every frame.
    std::optional<std::string> warning(const ResultLayout& layout, const VetoSettings& settings) const;

    /// Unless `can_judge`, it is known that the results will not tell hits from blanks.
    void admit(const FramePtr& frame, bool can_judge, const VetoSettings& settings, Clock::time_point now);
    /// For the result of each frame that was admitted. One with values gets its flag, which this also gives.
    bool judge(FrameResult& result, const VetoSettings& settings, Clock::time_point now);
    /// Keeps the frames whose time is up.
    void tick(Clock::time_point now);
    /// After the last `admit`. It needs no `tick`.
    void wait_until_none_is_held();

    /// Nothing if it has applied to no frame.
    std::optional<VetoReport> report() const;

private:
    struct Waiting {
        FramePtr held;  ///< null if it is only to be marked
        Clock::time_point deadline;
    };

    bool applies(const VetoSettings& settings) const { return settings.mode != VetoMode::off && !rotation_; }
    void release(uint64_t id, bool vetoed);
    void release_overdue(Clock::time_point now);

    const bool rotation_;
    const bool live_;
    const Outlets outlets_;

    mutable std::mutex mutex_;
    std::map<uint64_t, Waiting> waiting_;
    std::set<std::pair<Clock::time_point, uint64_t>> deadlines_;
    size_t held_ = 0;
    std::condition_variable none_held_;
    std::optional<VetoReport> report_;
};

}  // namespace beambroker
