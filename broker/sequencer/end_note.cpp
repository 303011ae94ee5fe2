#include "broker/sequencer/end_note.hpp"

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

}  // namespace beambroker
