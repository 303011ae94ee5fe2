#include "broker/sequencer/tally.hpp"

#include <fmt/core.h>

namespace beambroker {

void EndNote::hear(const End& end) {
    const std::lock_guard lock{mutex_};
    heard_ = true;
    changed_.notify_all();
    if (end.other_fields_json.empty() || std::exchange(had_fields_, true)) return;
    if (!late_) {
        other_fields_json_ = end.other_fields_json;
    } else if (end.message.size() > 0) {
        late_(end.message);
    }
}

bool EndNote::was_heard() {
    const std::lock_guard lock{mutex_};
    return heard_;
}

std::string EndNote::take(Clock::time_point until, Late late) {
    std::unique_lock lock{mutex_};
    changed_.wait_until(lock, until, [this] { return heard_; });
    late_ = std::move(late);
    return std::exchange(other_fields_json_, {});
}

std::optional<std::string> second_consumer_hint(const RangeSet& arrived) {
    if (4 * arrived.size() > 3 * arrived.end()) return std::nullopt;
    const size_t gaps = arrived.gaps(arrived.end()).size();
    if (gaps < 3) return std::nullopt;
    return fmt::format(
        "only {} of the first {} frames came, with {} gaps; a second consumer may be connected to the detector",
        arrived.size(), arrived.end(), gaps);
}

std::optional<std::string> account_for(uint64_t absent, const DropCounter::Count& dropped) {
    const uint64_t frames = dropped.frames.value_or(0);
    if (absent == 0 && frames == 0) return std::nullopt;
    if (!dropped.final) {
        if (frames == 0) return "the detector's count of dropped frames could not be read for this series";
        return fmt::format("the detector dropped at least {} frames that were not fetched in time", frames);
    }
    constexpr const char* otherwise = "were never taken, or were lost after leaving it";
    if (frames == 0) return fmt::format("the detector dropped no frames, so the {} absent {}", absent, otherwise);
    const std::string text = fmt::format("the detector dropped {} frames that were not fetched in time", frames);
    return frames >= absent ? text : fmt::format("{}; the other {} {}", text, absent - frames, otherwise);
}

}  // namespace beambroker
