#include <algorithm>

#include "broker/sequencer/merger.hpp"

namespace beambroker {
namespace {

std::optional<uint64_t> own_number(const Message& read) {
    if (const auto* start = std::get_if<CameraStart>(&read)) return start->message_number;
    if (const auto* end = std::get_if<CameraEnd>(&read)) return end->message_number;
    const auto& frame = std::get<CameraFrame>(read);
    return frame.message_number.value_or(frame.frame.id);
}

/// A start without a number comes before all, and such an end after all.
uint64_t number_in_stream(const Message& read) {
    return own_number(read).value_or(std::holds_alternative<CameraStart>(read) ? 0 : UINT64_MAX);
}

bool is_plain_frame(const Message& read) {
    const auto* frame = std::get_if<CameraFrame>(&read);
    return frame != nullptr && !frame->announced;
}

}  // namespace

bool CameraMerger::takes(const Message& read) {
    return std::holds_alternative<CameraStart>(read) || std::holds_alternative<CameraFrame>(read) ||
           std::holds_alternative<CameraEnd>(read);
}

void CameraMerger::add(size_t index, Received received) {
    const Clock::time_point now = received.at;
    std::deque<Received>& queue = feeds_.at(index).queue;
    const bool was_awaited = queue.empty();
    queue.push_back(std::move(received));
    release(now);
    // A feed that is catching up earns more time.
    if (was_awaited && queue.empty()) last_behind_ = now;
}

/// Whether it begins with a copy, or with one that was no longer waited for, rather than with a new count.
bool CameraMerger::is_straggler(const Feed& feed) const {
    if (feed.queue.empty() || !feed.last) return false;
    const uint64_t number = number_in_stream(feed.queue.front().read);
    return number <= last_ && number > highest_first() && (number >= feed.last || *feed.last - number <= feeds_.size());
}

/// Whether nothing can be before it.
bool CameraMerger::is_next(const Message& read) const {
    const bool may_begin = std::holds_alternative<CameraStart>(read) || is_plain_frame(read);
    if (place_ == Place::outside_series && !may_begin) return false;
    return last_ ? number_in_stream(read) > *last_ && number_in_stream(read) - *last_ == 1
                 : number_in_stream(read) == 0;
}

void CameraMerger::count_anew() {
    last_.reset();
    for (Feed& feed : feeds_) feed.last.reset();
}

void CameraMerger::pass(Feed& feed) {
    Received received = std::move(feed.queue.front());
    feed.queue.pop_front();
    const std::optional<uint64_t> number = own_number(received.read);
    if (number <= last_) count_anew();
    last_ = feed.last = number;
    if (std::holds_alternative<CameraEnd>(received.read)) {
        place_ = Place::outside_series;
    } else {
        place_ = is_plain_frame(received.read) ? Place::among_plain_frames : Place::in_announced_series;
    }
    take_(std::move(received));
}

void CameraMerger::release(Clock::time_point now, Clock::time_point forced_until) {
    const auto order = [&](const Feed& feed) {
        const Message& read = feed.queue.front().read;
        const bool is_start = std::holds_alternative<CameraStart>(read);
        // One without a number cannot be of the series that is under way, even before its first frame.
        const bool begins_again =
            number_in_stream(read) <= last_ || (is_start && !own_number(read) && place_ == Place::in_announced_series);
        return std::tuple{begins_again, number_in_stream(read), !is_start};
    };
    const auto is_awaited = [](const Feed& feed) { return feed.queue.empty() && feed.flow != Flow::lost; };
    for (;;) {
        // After so short a series, a frame of the next could pass for one that goes on with it.
        if (last_ && *last_ <= highest_first() &&
            (place_ == Place::outside_series || (place_ == Place::among_plain_frames && !any_open_()))) {
            count_anew();
        }
        Feed* next = nullptr;
        for (Feed& feed : feeds_) {
            for (; is_straggler(feed); feed.queue.pop_front()) {
                feed.last = number_in_stream(feed.queue.front().read);
                take_(std::move(feed.queue.front()));
            }
            if (!feed.queue.empty() && (next == nullptr || order(feed) < order(*next))) next = &feed;
        }
        if (next == nullptr) return;
        const Received& head = next->queue.front();
        const bool is_due = head.at <= forced_until || now - std::max(head.at, last_behind_) >= grace_;
        if (!is_next(head.read) && !is_due && std::ranges::any_of(feeds_, is_awaited)) return;
        pass(*next);
    }
}

std::optional<Clock::time_point> CameraMerger::waiting_since() const {
    std::optional<Clock::time_point> since;
    for (const Feed& feed : feeds_) {
        if (!feed.queue.empty() && (!since || feed.queue.front().at < *since)) since = feed.queue.front().at;
    }
    return since;
}

void CameraMerger::tick(Clock::time_point now, const Flows& flows) {
    for (size_t index = 0; Feed & feed : feeds_) {
        feed.flow = flows.at(index++);
        if (feed.flow == Flow::held_up && feed.queue.empty()) last_behind_ = now;
    }
    release(now);
}

}  // namespace beambroker
