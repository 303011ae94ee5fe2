#include "broker/series/events.hpp"

#include <array>

namespace beambroker {

std::string Event::name() const {
    constexpr std::array names{"prepared", "withdrawn", "started", "flushed", "file_closed", "stored", "verdict"};
    return kind == Kind::milestone ? milestone : names.at(static_cast<size_t>(kind));
}

EventLog::EventLog()
    : last_number_{
          static_cast<uint64_t>(std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds{1})} {}

void EventLog::add(Event event) {
    const std::lock_guard lock{mutex_};
    event.number = ++last_number_;
    event.time = std::chrono::system_clock::now();
    events_.push_back(std::move(event));
    if (events_.size() > most_kept) events_.pop_front();
    if (listener_) listener_();
}

void EventLog::listen(std::function<void()> listener) {
    const std::lock_guard lock{mutex_};
    listener_ = std::move(listener);
}

uint64_t EventLog::last_number() const {
    const std::lock_guard lock{mutex_};
    return last_number_;
}

EventLog::Page EventLog::after(uint64_t number, size_t most) const {
    const std::lock_guard lock{mutex_};
    const uint64_t before_first = last_number_ - events_.size();
    Page page{.missed = number < before_first || number > last_number_};
    page.last_number = page.missed ? before_first : number;
    for (; page.last_number < last_number_ && page.events.size() < most; ++page.last_number) {
        page.events.push_back(events_[page.last_number - before_first]);
    }
    return page;
}

}  // namespace beambroker
