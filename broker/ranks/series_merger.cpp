#include <algorithm>

#include "broker/ranks/merger.hpp"

namespace beambroker::ranks {
namespace {

/// For a series whose number skips some, though there is no other sign of those.
constexpr std::chrono::seconds longest_doubt{1};
constexpr size_t remembered_series = 256;

std::optional<SeriesKey> key_of(const Message& read) {
    if (const auto* frame = std::get_if<Frame>(&read)) return frame->series;
    if (const auto* header = std::get_if<SeriesHeader>(&read)) return header->key;
    if (const auto* end = std::get_if<End>(&read)) return end->key;
    return std::nullopt;
}

}  // namespace

bool SeriesMerger::belongs_to_open(const std::optional<SeriesKey>& key) const {
    return key ? outlet_.expects(*key) : outlet_.any_open();
}

SeriesMerger::Run* SeriesMerger::find_start(const std::optional<SeriesKey>& key) {
    for (Queue& queue : queues_) {
        const auto found = std::ranges::find_if(queue, [&](const Run& run) { return run.start && run.key == key; });
        if (found != queue.end()) return &*found;
    }
    return nullptr;
}

bool SeriesMerger::may_pass(const Queue& queue, const Message& read) const {
    const std::optional<SeriesKey> key = key_of(read);
    if (!key) return queue.empty() && outlet_.any_open();
    // Without a unique id, a start with an open series' number is the next series.
    if (std::holds_alternative<SeriesHeader>(read) && key->unique_id.empty()) return false;
    if (outlet_.expects(*key)) {
        return std::ranges::none_of(queue, [&](const Run& run) { return run.start && run.key == key; });
    }
    // A series closes with its last frame, so its end usually finds it closed.
    return std::holds_alternative<End>(read) && std::ranges::find(opened_, *key) != opened_.end() &&
           std::ranges::find(queue, key, &Run::key) == queue.end();
}

void SeriesMerger::add(size_t rank, Received received) {
    const Clock::time_point now = received.at;
    Queue& queue = queues_.at(rank);
    if (!may_pass(queue, received.read)) {
        enqueue(queue, std::move(received));
    } else {
        outlet_.take(std::move(received));
        last_behind_ = now;
        // What a rank has gone past for so long is not of a series to come.
        if (!queue.empty() && find_start(queue.front().key) == nullptr) give_up_head(queue, now - grace_);
    }
    release(now);
}

void SeriesMerger::enqueue(Queue& queue, Received received) {
    const std::optional<SeriesKey> key = key_of(received.read);
    const bool is_start = std::holds_alternative<SeriesHeader>(received.read);
    if (is_start && !queue.empty() && !queue.front().key) give_up_head(queue, Clock::time_point::max());
    if (!queue.empty() && !queue.back().key) queue.back().key = key;
    // Over several connections, frames can also overtake a start that comes to the same rank.
    const bool goes_on = !queue.empty() && (!key || queue.back().key == key) && !(is_start && queue.back().start);
    Run& run = goes_on ? queue.back() : queue.emplace_back(Run{key});
    if (is_start) {
        run.start = std::move(received);
    } else {
        run.rest.push_back(std::move(received));
    }
}

bool SeriesMerger::may_open(const Run& run, Clock::time_point now) const {
    const Clock::duration quiet = waited(run.start->at, now);
    if (quiet >= grace_) return true;
    const uint64_t id = run.key->id;
    const std::optional<uint64_t> last_id = opened_.empty() ? std::nullopt : std::optional{opened_.front().id};
    const auto has_gone_past = [](const Queue& queue) { return !queue.empty() && queue.front().key; };
    const auto waits_with_earlier = [&](const Queue& queue) {
        if (!has_gone_past(queue)) return false;
        const uint64_t other = queue.front().key->id;
        return other < id && (other > last_id || id < last_id);
    };
    if (std::ranges::any_of(queues_, waits_with_earlier)) return false;
    if (std::ranges::all_of(queues_, has_gone_past)) return true;
    if (outlet_.any_open()) return false;
    return !last_id || id - *last_id <= 1 || quiet >= longest_doubt;
}

void SeriesMerger::open(Run& run, Clock::time_point now) {
    const SeriesKey key = *run.key;
    opened_.push_front(key);
    if (opened_.size() > remembered_series) opened_.pop_back();
    last_behind_ = std::max(last_behind_, now);
    outlet_.take(*std::exchange(run.start, std::nullopt));
    for (Queue& queue : queues_) {
        for (auto other = queue.begin(); other != queue.end();) {
            if (other->key != key) {
                ++other;
                continue;
            }
            if (other->start && key.unique_id.empty()) break;
            for (Received& received : other->rest) outlet_.take(std::move(received));
            other = queue.erase(other);
        }
    }
}

void SeriesMerger::release(Clock::time_point now) {
    for (;;) {
        Run* earliest = nullptr;
        for (Queue& queue : queues_) {
            for (; !queue.empty() && !queue.front().start && belongs_to_open(queue.front().key); queue.pop_front()) {
                for (Received& received : queue.front().rest) outlet_.take(std::move(received));
            }
            if (queue.empty() || !queue.front().start) continue;
            const auto order = [](const Run& run) { return std::pair{run.key->id, run.start->at}; };
            if (earliest == nullptr || order(queue.front()) < order(*earliest)) earliest = &queue.front();
        }
        if (earliest == nullptr || !may_open(*earliest, now)) return;
        open(*earliest, now);
    }
}

void SeriesMerger::give_up_head(Queue& queue, Clock::time_point older_than) {
    std::deque<Received>& rest = queue.front().rest;
    for (; !rest.empty() && rest.front().at <= older_than; rest.pop_front()) outlet_.give_up(std::move(rest.front()));
    if (rest.empty()) queue.pop_front();
}

void SeriesMerger::tick(Clock::time_point now, const HeldUp& held_up) {
    // A rank that has something waiting has gone past all that is awaited.
    for (size_t rank = 0; rank < queues_.size(); ++rank) {
        if (held_up.at(rank) && queues_[rank].empty()) last_behind_ = now;
    }
    release(now);
    const auto is_due = [&](const Queue& queue) {
        return !queue.empty() && !queue.front().start && waited(queue.front().rest.front().at, now) >= grace_;
    };
    for (Queue& queue : queues_) {
        while (is_due(queue) && find_start(queue.front().key) == nullptr) give_up_head(queue, now - grace_);
    }
    release(now);
    // With several connections to a rank, each of two starts can be behind frames of the other.
    for (Queue& queue : queues_) {
        if (Run* run = is_due(queue) ? find_start(queue.front().key) : nullptr) open(*run, now);
    }
}

void SeriesMerger::flush() {
    const Clock::time_point last_behind = last_behind_;
    while (!std::ranges::all_of(queues_, &Queue::empty)) {
        last_behind_ = {};
        tick(Clock::time_point::max(), HeldUp(queues_.size()));
    }
    last_behind_ = last_behind;
}

}  // namespace beambroker::ranks
