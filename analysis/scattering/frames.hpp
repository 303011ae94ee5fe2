#pragma once

#include <map>
#include <set>

#include "analysis/plan.hpp"
#include "analysis/scattering/monitor_log.hpp"
#include "analysis/scattering/profile.hpp"

namespace beambroker::saxs {

/// What became of a frame that was analysed. The numbers are stored in files.
enum class FrameStatus { averaged = 0, rejected = 1, no_exposure = 2, no_monitor = 3, settings_changed = 4 };

const char* explain(FrameStatus status);

/// A frame's result, with what is needed to normalise it.
struct Exposure {
    ResultPtr result;
    PlanPtr plan;
    std::optional<double> exposure_s;
    std::string user_data_json;
    Clock::time_point finished;

    const Settings& settings() const { return plan->settings<saxs::Settings>(); }
};

/// By which the frame's profile is divided, or why that is not known.
std::variant<double, FrameStatus> divisor_of(const Exposure& frame, const MonitorLog& commanded);

/// The profile of an analysed frame on the series' axes, or why it has none.
std::variant<Profile, FrameStatus> normalise(const Exposure& frame, const Axes& axes, const MonitorLog& commanded);

/// In words, what was done to a series' counts, apart from what is the sample's own.
std::string recipe_of(const Plan& plan);

/// Puts results back in the order of their frames, and holds each until its monitor value is there. It has no thread.
class FrameOrder {
public:
    /// Unless it is `patient`, no value will come.
    FrameOrder(const MonitorLog& commanded, bool patient) : commanded_{commanded}, patient_{patient} {}

    /// The frame's result will come.
    void expect(uint64_t frame) { expected_.insert(frame); }
    void add(Exposure frame);
    /// No further frames will arrive.
    void close() { closed_ = true; }
    /// A frame that is lost holds up those after it only for a moment.
    std::optional<Exposure> take(Clock::time_point now);

    bool holds_any() const { return !waiting_.empty(); }
    bool exhausted() const { return closed_ && expected_.empty() && waiting_.empty(); }

private:
    const MonitorLog& commanded_;
    bool patient_;
    bool closed_ = false;
    uint64_t next_ = 0;
    std::set<uint64_t> expected_;
    std::map<uint64_t, Exposure> waiting_;
    size_t bytes_ = 0;
};

}  // namespace beambroker::saxs
