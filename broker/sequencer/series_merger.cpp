#include <algorithm>

#include "broker/sequencer/merger.hpp"
#include "broker/sequencer/start_marks.hpp"

namespace beambroker {
namespace {

/// For a series whose number skips some, though there is no other sign of those.
constexpr std::chrono::seconds longest_doubt{1};
constexpr size_t most_opened = 256;

std::optional<SeriesKey> key_of(const Message& read) {
    if (const auto* frame = std::get_if<Frame>(&read)) return frame->series;
    if (const auto* header = std::get_if<SeriesHeader>(&read)) return header->key;
    if (const auto* end = std::get_if<End>(&read)) return end->key;
    return std::nullopt;
}

}  // namespace

bool SeriesMerger::was_opened(const SeriesKey& key) const {
    return std::ranges::find(opened_, key) != opened_.end();
}

SeriesMerger::Run* SeriesMerger::find_start(const std::optional<SeriesKey>& key) {
    for (Feed& feed : feeds_) {
        const auto found = std::ranges::find_if(feed.runs, [&](const Run& run) { return run.start && run.key == key; });
        if (found != feed.runs.end()) return &*found;
    }
    return nullptr;
}

/// A calibration is sent before its series' frames.
bool SeriesMerger::is_for_newest(const Feed& feed, const Message& extra) const {
    if (opened_.empty() || !outlet_.any_open()) return false;
    return std::get<Extra>(extra).kind != "calibration" || feed.last_series != opened_.front();
}

bool SeriesMerger::may_pass(const Feed& feed, const Message& read) const {
    const std::optional<SeriesKey> key = key_of(read);
    if (!key) return feed.runs.empty() && is_for_newest(feed, read);
    // Without a unique id, a start with an open series' number is the next series.
    if (std::holds_alternative<SeriesHeader>(read) && key->unique_id.empty()) return false;
    if (outlet_.expects(*key)) {
        return std::ranges::none_of(feed.runs, [&](const Run& run) { return run.start && run.key == key; });
    }
    // A series closes with its last frame, so its end usually finds it closed.
    return std::holds_alternative<End>(read) && was_opened(*key) &&
           std::ranges::find(feed.runs, key, &Run::key) == feed.runs.end();
}

/// Whether it goes on with a series that has closed or was given up, rather than begin one with the same key.
bool SeriesMerger::is_left_over(const Feed& feed, const Message& read) {
    const auto* frame = std::get_if<Frame>(&read);
    return frame != nullptr && feed.runs.empty() && feed.last_series == frame->series && frame->id > feed.last_frame &&
           frame->id >= feeds_.size() && find_start(frame->series) == nullptr;
}

void SeriesMerger::leave(Feed& feed, Received received, const std::function<void(Received)>& way) {
    if (const auto* frame = std::get_if<Frame>(&received.read)) {
        feed.last_series = frame->series;
        feed.last_frame = frame->id;
    }
    way(std::move(received));
}

void SeriesMerger::add(size_t index, Received received) {
    const Clock::time_point now = received.at;
    Feed& feed = feeds_.at(index);
    if (may_pass(feed, received.read)) {
        leave(feed, std::move(received), outlet_.take);
        last_behind_ = now;
        // What a feed has gone past for so long is not of a series to come.
        if (!feed.runs.empty() && find_start(feed.runs.front().key) == nullptr) give_up_head(feed, now - grace_);
    } else if (is_left_over(feed, received.read)) {
        leave(feed, std::move(received), outlet_.give_up);
        last_behind_ = now;
    } else {
        enqueue(feed, std::move(received));
    }
    release(now);
}

void SeriesMerger::enqueue(Feed& feed, Received received) {
    std::deque<Run>& runs = feed.runs;
    const std::optional<SeriesKey> key = key_of(received.read);
    const bool is_start = std::holds_alternative<SeriesHeader>(received.read);
    if (is_start && !runs.empty() && !runs.front().key) give_up_head(feed, Clock::time_point::max());
    const auto* extra = std::get_if<Extra>(&received.read);
    // After frames or an end, a calibration is of the next series, whose key the next message will tell.
    const bool looks_ahead = extra != nullptr && extra->kind == "calibration" && !runs.empty() &&
                             !runs.back().rest.empty() && key_of(runs.back().rest.back().read);
    if (!runs.empty() && !runs.back().key) runs.back().key = key;
    // Where several senders share a socket, frames can also overtake a start in the same feed.
    const bool goes_on =
        !runs.empty() && !looks_ahead && (!key || runs.back().key == key) && !(is_start && runs.back().start);
    Run& run = goes_on ? runs.back() : runs.emplace_back(Run{key});
    if (is_start) {
        run.start = std::move(received);
    } else {
        run.rest.push_back(std::move(received));
    }
}

bool SeriesMerger::may_open(const Run& run, Clock::time_point now) const {
    const Clock::duration quiet = waited(run.start->at, now);
    if (quiet >= grace_ || run.start->at <= forced_until_) return true;
    const uint64_t id = run.key->id;
    const bool is_first = opened_.empty();
    const uint64_t last_id = is_first ? 0 : opened_.front().id;
    const auto waits_with_earlier = [&](const Feed& feed) {
        if (feed.runs.empty() || !feed.runs.front().key) return false;
        const uint64_t other = feed.runs.front().key->id;
        return other < id && (is_first || other > last_id || id < last_id);
    };
    const auto has_gone_past = [&](const Feed& feed) {
        return feed.flow == Flow::lost || std::ranges::any_of(feed.runs, [&](const Run& other) {
                   return other.key && (other.start || other.key == run.key || !was_opened(*other.key));
               });
    };
    if (std::ranges::any_of(feeds_, waits_with_earlier)) return false;
    if (std::ranges::all_of(feeds_, has_gone_past)) return true;
    if (outlet_.any_open()) return false;
    return is_first || id - last_id <= 1 || quiet >= longest_doubt;
}

void SeriesMerger::open(Run& run, Clock::time_point now) {
    const SeriesKey key = *run.key;
    opened_.push_front(key);
    if (opened_.size() > most_opened) opened_.pop_back();
    // The feeds get time to bring what follows, unless frames have been kept from the disk for long already.
    if (std::ranges::find(feeds_, Flow::lost, &Feed::flow) == feeds_.end()) last_behind_ = std::max(last_behind_, now);
    const auto marks_of = [](const Run& of) { return StartMarks::of(std::get<SeriesHeader>(of.start->read)); };
    const StartMarks marks = marks_of(run);
    outlet_.take(*std::exchange(run.start, std::nullopt));
    for (Feed& feed : feeds_) {
        for (auto other = feed.runs.begin(); other != feed.runs.end();) {
            if (other->key != key) {
                ++other;
                continue;
            }
            if (other->start && (key.unique_id.empty() || marks_of(*other) != marks)) break;
            for (Received& received : other->rest) leave(feed, std::move(received), outlet_.take);
            other = feed.runs.erase(other);
        }
    }
}

void SeriesMerger::release(Clock::time_point now) {
    const auto is_wanted = [&](const Feed& feed) {
        if (feed.runs.empty() || feed.runs.front().start) return false;
        const Run& run = feed.runs.front();
        return run.key ? outlet_.expects(*run.key) : is_for_newest(feed, run.rest.front().read);
    };
    const auto order = [](const Run& run) { return std::pair{run.key->id, run.start->at}; };
    for (;;) {
        Run* earliest = nullptr;
        for (Feed& feed : feeds_) {
            for (; is_wanted(feed); feed.runs.pop_front()) {
                for (Received& received : feed.runs.front().rest) leave(feed, std::move(received), outlet_.take);
            }
            if (feed.runs.empty() || !feed.runs.front().start) continue;
            if (earliest == nullptr || order(feed.runs.front()) < order(*earliest)) earliest = &feed.runs.front();
        }
        if (earliest == nullptr || !may_open(*earliest, now)) return;
        open(*earliest, now);
    }
}

void SeriesMerger::give_up_head(Feed& feed, Clock::time_point older_than) const {
    std::deque<Received>& rest = feed.runs.front().rest;
    for (; !rest.empty() && rest.front().at <= older_than; rest.pop_front()) {
        leave(feed, std::move(rest.front()), outlet_.give_up);
    }
    if (rest.empty()) feed.runs.pop_front();
}

/// Whether it begins with messages that have waited long enough for their start.
bool SeriesMerger::is_due(const Feed& feed, Clock::time_point now) const {
    if (feed.runs.empty() || feed.runs.front().start) return false;
    const Run& run = feed.runs.front();
    const auto may_hide_start = [&](const Feed& other) {
        if (other.flow != Flow::held_up || other.runs.empty() || other.runs.back().start) return false;
        return run.key && other.runs.size() == 1 && other.runs.back().key && other.runs.back().key->id < run.key->id;
    };
    return waited(run.rest.front().at, now) >= grace_ && std::ranges::none_of(feeds_, may_hide_start);
}

void SeriesMerger::tick(Clock::time_point now, const Flows& flows) {
    for (size_t index = 0; Feed & feed : feeds_) {
        feed.flow = flows.at(index++);
        if (feed.flow == Flow::held_up && feed.runs.empty()) last_behind_ = now;
    }
    release(now);
    for (Feed& feed : feeds_) {
        while (is_due(feed, now) && find_start(feed.runs.front().key) == nullptr) {
            if (feed.flow != Flow::held_up) {
                give_up_head(feed, now - grace_);
                continue;
            }
            // They may be what fills the buffers, with a start behind them.
            const std::optional<SeriesKey> key = feed.runs.front().key;
            for (Feed& each : feeds_) {
                if (!each.runs.empty() && each.runs.front().key == key) give_up_head(each, Clock::time_point::max());
            }
            last_behind_ = now;
        }
    }
    release(now);
    // Where several senders share a socket, each of two starts can be behind frames of the other.
    for (Feed& feed : feeds_) {
        if (Run* run = is_due(feed, now) ? find_start(feed.runs.front().key) : nullptr) open(*run, now);
    }
}

void SeriesMerger::flush() {
    const Clock::time_point last_behind = last_behind_;
    while (std::ranges::any_of(feeds_, [](const Feed& feed) { return !feed.runs.empty(); })) {
        last_behind_ = {};
        tick(Clock::time_point::max(), Flows(feeds_.size()));
    }
    last_behind_ = last_behind;
}

}  // namespace beambroker
