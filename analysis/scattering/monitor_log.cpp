#include "analysis/scattering/monitor_log.hpp"

#include "core/error.hpp"

namespace beambroker::saxs {

void MonitorLog::set(double value) {
    const std::lock_guard lock{mutex_};
    from_frame_[next_frame_] = value;
    if (from_frame_.size() > most_held) from_frame_.erase(from_frame_.begin());
}

void MonitorLog::set(uint64_t first, std::span<const double> values) {
    const std::lock_guard lock{mutex_};
    if (of_frame_.size() + values.size() > most_held) fail("at most {} values can wait for their frames", most_held);
    for (const double value : values) of_frame_[first++] = value;
}

void MonitorLog::note_arrival(uint64_t frame) {
    const std::lock_guard lock{mutex_};
    next_frame_ = std::max(next_frame_, frame + 1);
}

std::optional<double> MonitorLog::find(uint64_t frame) const {
    const std::lock_guard lock{mutex_};
    if (const auto own = of_frame_.find(frame); own != of_frame_.end()) return own->second;
    const auto later = from_frame_.upper_bound(frame);
    return later == from_frame_.begin() ? std::nullopt : std::optional{std::prev(later)->second};
}

void MonitorLog::forget(uint64_t frame) {
    const std::lock_guard lock{mutex_};
    of_frame_.erase(frame);
}

}  // namespace beambroker::saxs
