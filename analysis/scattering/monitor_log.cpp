#include "analysis/scattering/monitor_log.hpp"

#include "core/error.hpp"

namespace beambroker::saxs {

void MonitorLog::set_from(uint64_t frame, double value) {
    const std::lock_guard lock{mutex_};
    from_frame_[frame] = value;
    if (from_frame_.size() > most_held) from_frame_.erase(from_frame_.begin());
}

void MonitorLog::set(uint64_t first, std::span<const double> values) {
    const std::lock_guard lock{mutex_};
    if (of_frame_.size() + values.size() > most_held)
        of_frame_.erase(of_frame_.begin(), of_frame_.lower_bound(used_below_));
    if (of_frame_.size() + values.size() > most_held) fail("at most {} values can wait for their frames", most_held);
    for (const double value : values) of_frame_[first++] = value;
}

std::optional<double> MonitorLog::find(uint64_t frame) const {
    const std::lock_guard lock{mutex_};
    if (const auto own = of_frame_.find(frame); own != of_frame_.end()) return own->second;
    const auto later = from_frame_.upper_bound(frame);
    return later == from_frame_.begin() ? std::nullopt : std::optional{std::prev(later)->second};
}

void MonitorLog::note_used(uint64_t frame) {
    const std::lock_guard lock{mutex_};
    used_below_ = std::max(used_below_, frame + 1);
}

}  // namespace beambroker::saxs
