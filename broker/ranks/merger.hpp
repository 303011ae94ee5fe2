#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "broker/stream/message.hpp"

/// Each rank gets its share of the stream in order, but one can be whole series behind another. The tracker allows for
/// little disorder, so these two put the shares back together for it. They have no thread or clock of their own.
namespace beambroker::ranks {

struct Received {
    Message read;
    RawMessage message;
    Clock::time_point at;
};

/// For each rank, whether it is silent, or has messages that it has no room to read.
using HeldUp = std::vector<bool>;

/// For a detector's stream. What belongs to an open series passes at once. The rest waits in its rank's queue, and a
/// start leaves only when no rank can still have anything from before it.
class SeriesMerger {
public:
    struct Outlet {
        std::function<void(Received)> take;
        std::function<void(Received)> give_up;  ///< its start never came
        std::function<bool(const SeriesKey&)> expects;
        std::function<bool()> any_open;
    };

    SeriesMerger(size_t ranks, Clock::duration grace, Outlet outlet)
        : grace_{grace}, outlet_{std::move(outlet)}, queues_(ranks) {}

    void add(size_t rank, Received received);
    void tick(Clock::time_point now, const HeldUp& held_up);
    /// Waits no longer for anything.
    void flush();

private:
    /// Consecutive messages of one series.
    struct Run {
        std::optional<SeriesKey> key;  ///< extra messages name none
        std::optional<Received> start;
        std::deque<Received> rest;
    };
    using Queue = std::deque<Run>;

    bool belongs_to_open(const std::optional<SeriesKey>& key) const;
    bool may_pass(const Queue& queue, const Message& read) const;
    void enqueue(Queue& queue, Received received);
    Run* find_start(const std::optional<SeriesKey>& key);
    /// For how long something has waited without any rank being behind.
    Clock::duration waited(Clock::time_point since, Clock::time_point now) const {
        return now - std::max(since, last_behind_);
    }
    bool may_open(const Run& run, Clock::time_point now) const;
    void open(Run& run, Clock::time_point now);
    void release(Clock::time_point now);
    void give_up_head(Queue& queue, Clock::time_point older_than);

    const Clock::duration grace_;
    const Outlet outlet_;
    std::vector<Queue> queues_;
    std::deque<SeriesKey> opened_;  // the most recent first
    Clock::time_point last_behind_;
};

/// For a camera's stream, whose messages name no series. They leave in the order of their numbers, which either go on
/// or begin again.
class CameraMerger {
public:
    CameraMerger(size_t ranks, Clock::duration grace, std::function<void(Received)> take)
        : grace_{grace}, take_{std::move(take)}, queues_(ranks) {}

    static bool takes(const Message& read);
    void add(size_t rank, Received received);
    void tick(Clock::time_point now, const HeldUp& held_up);
    void flush() { release(Clock::time_point::max()); }
    bool empty() const;

private:
    void release(Clock::time_point now);

    const Clock::duration grace_;
    const std::function<void(Received)> take_;
    std::vector<std::deque<Received>> queues_;
    std::optional<uint64_t> last_;
    Clock::time_point last_behind_;
};

}  // namespace beambroker::ranks
