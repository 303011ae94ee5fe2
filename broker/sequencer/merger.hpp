#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "input/stream/message.hpp"

/// A feed is one connection, of this process or of another rank. Each gets its share of the stream in order, but one
/// can be whole series behind another. The tracker allows for little disorder, so these two put the shares back
/// together for it. They have no thread or clock of their own.
namespace beambroker {

struct Received {
    Message read;
    RawMessage message;
    Clock::time_point at;
};

enum class Flow {
    free,
    held_up,  ///< its rank is silent, or has messages that it has no room to read
    lost,     ///< nothing is expected of its rank for now, so it is not waited for
};
/// One for each feed.
using Flows = std::vector<Flow>;

/// For a detector's stream. What belongs to an open series passes at once. The rest waits in its feed's queue, and a
/// start leaves only when no feed can still have anything from before it.
class SeriesMerger {
public:
    struct Outlet {
        std::function<void(Received)> take;
        std::function<void(Received)> give_up;  ///< its start never came, or its series has closed
        std::function<bool(const SeriesKey&)> expects;
        std::function<bool()> any_open;
    };

    SeriesMerger(size_t feeds, Clock::duration grace, Outlet outlet)
        : grace_{grace}, outlet_{std::move(outlet)}, feeds_(feeds) {}

    void add(size_t index, Received received);
    void tick(Clock::time_point now, const Flows& flows);
    /// Starts that came by then wait no longer.
    void open_starts(Clock::time_point came_by, Clock::time_point now) {
        forced_until_ = std::max(forced_until_, came_by);
        release(now);
    }
    /// Waits no longer for anything.
    void flush();

private:
    /// Consecutive messages of one series.
    struct Run {
        std::optional<SeriesKey> key;  ///< extra messages name none
        std::optional<Received> start;
        std::deque<Received> rest;
    };
    struct Feed {
        std::deque<Run> runs;
        Flow flow = Flow::free;
        // Of the last frame that left.
        std::optional<SeriesKey> last_series;
        uint64_t last_frame = 0;
    };

    bool was_opened(const SeriesKey& key) const;
    bool is_for_newest(const Feed& feed, const Message& extra) const;
    bool may_pass(const Feed& feed, const Message& read) const;
    bool is_left_over(const Feed& feed, const Message& read);
    void enqueue(Feed& feed, Received received);
    static void leave(Feed& feed, Received received, const std::function<void(Received)>& way);
    Run* find_start(const std::optional<SeriesKey>& key);
    /// For how long something has waited without any feed being behind.
    Clock::duration waited(Clock::time_point since, Clock::time_point now) const {
        return now - std::max(since, last_behind_);
    }
    bool may_open(const Run& run, Clock::time_point now) const;
    void open(Run& run, Clock::time_point now);
    void release(Clock::time_point now);
    bool is_due(const Feed& feed, Clock::time_point now) const;
    void give_up_head(Feed& feed, Clock::time_point older_than) const;

    const Clock::duration grace_;
    const Outlet outlet_;
    std::vector<Feed> feeds_;
    std::deque<SeriesKey> opened_;  // the most recent first
    Clock::time_point last_behind_;
    Clock::time_point forced_until_ = Clock::time_point::min();
};

/// For a camera's stream, whose messages name no series. They leave in the order of their numbers, which either go on
/// or begin again.
class CameraMerger {
public:
    CameraMerger(size_t feeds, Clock::duration grace, std::function<void(Received)> take,
                 std::function<bool()> any_open)
        : grace_{grace}, take_{std::move(take)}, any_open_{std::move(any_open)}, feeds_(feeds) {}

    static bool takes(const Message& read);
    void add(size_t index, Received received);
    void tick(Clock::time_point now, const Flows& flows);
    /// What came by then waits no longer.
    void flush(Clock::time_point came_by = Clock::time_point::max()) { release(came_by, came_by); }
    /// When the oldest of what waits came.
    std::optional<Clock::time_point> waiting_since() const;

private:
    struct Feed {
        std::deque<Received> queue;
        Flow flow = Flow::free;
        std::optional<uint64_t> last;  ///< its number that left last, in the present count
    };
    enum class Place { outside_series, in_announced_series, among_plain_frames };

    /// The highest that a feed's first number of a new count is likely to be.
    uint64_t highest_first() const { return 2 * feeds_.size() + 1; }
    bool is_straggler(const Feed& feed) const;
    bool is_next(const Message& read) const;
    void count_anew();
    void pass(Feed& feed);
    void release(Clock::time_point now, Clock::time_point forced_until = Clock::time_point::min());

    const Clock::duration grace_;
    const std::function<void(Received)> take_;
    const std::function<bool()> any_open_;
    std::vector<Feed> feeds_;
    std::optional<uint64_t> last_;
    Place place_ = Place::outside_series;
    Clock::time_point last_behind_;
};

}  // namespace beambroker
