#include <algorithm>

#include "broker/ranks/merger.hpp"

namespace beambroker::ranks {
namespace {

/// A start without a number comes before all, and such an end after all.
uint64_t number_of(const Message& read) {
    if (const auto* start = std::get_if<CameraStart>(&read)) return start->message_number.value_or(0);
    if (const auto* end = std::get_if<CameraEnd>(&read)) return end->message_number.value_or(UINT64_MAX);
    const auto& frame = std::get<CameraFrame>(read);
    return frame.message_number.value_or(frame.frame.id);
}

}  // namespace

bool CameraMerger::takes(const Message& read) {
    return std::holds_alternative<CameraStart>(read) || std::holds_alternative<CameraFrame>(read) ||
           std::holds_alternative<CameraEnd>(read);
}

void CameraMerger::add(size_t rank, Received received) {
    const Clock::time_point now = received.at;
    std::deque<Received>& queue = queues_.at(rank);
    const bool was_awaited = queue.empty();
    queue.push_back(std::move(received));
    release(now);
    // A rank that is catching up earns more time.
    if (was_awaited && queue.empty()) last_behind_ = now;
}

void CameraMerger::release(Clock::time_point now) {
    for (;;) {
        std::deque<Received>* next = nullptr;
        std::tuple<bool, uint64_t, bool> least;
        for (std::deque<Received>& queue : queues_) {
            if (queue.empty()) continue;
            const Message& read = queue.front().read;
            const std::tuple order{number_of(read) <= last_, number_of(read),
                                   !std::holds_alternative<CameraStart>(read)};
            if (next != nullptr && order >= least) continue;
            next = &queue;
            least = order;
        }
        if (next == nullptr) return;
        const auto [begins_again, number, is_not_start] = least;
        // Unless it is the very next, a rank that has nothing waiting may be about to bring an earlier one.
        const bool follows = !begins_again && number - last_.value_or(UINT64_MAX) == 1;
        if (!follows && std::ranges::any_of(queues_, &std::deque<Received>::empty) &&
            now - std::max(next->front().at, last_behind_) < grace_) {
            return;
        }
        last_ = number;
        take_(std::move(next->front()));
        next->pop_front();
    }
}

bool CameraMerger::empty() const {
    return std::ranges::all_of(queues_, &std::deque<Received>::empty);
}

void CameraMerger::tick(Clock::time_point now, const HeldUp& held_up) {
    for (size_t rank = 0; rank < queues_.size(); ++rank) {
        if (held_up.at(rank) && queues_[rank].empty()) last_behind_ = now;
    }
    release(now);
}

}  // namespace beambroker::ranks
