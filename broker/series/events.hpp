#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/range_set.hpp"
#include "core/report.hpp"
#include "core/time.hpp"

namespace beambroker {

/// A step in the life of a series.
struct Event {
    enum class Kind { prepared, withdrawn, started, flushed, file_closed, stored, verdict, milestone };

    Kind kind = Kind::prepared;
    std::string run_id;
    std::optional<uint64_t> series_id;
    std::string file;  ///< the data file that was closed, or else the master, where that is known
    Range rows{};      ///< of that data file
    uint64_t flushed = 0;
    uint64_t flushed_below = 0;
    std::optional<Verdict> verdict;
    std::string milestone;

    uint64_t number = 0;
    Date time;

    std::string name() const;
};

/// The latest events, numbered without gaps. The numbers begin at the time of the program's start in microseconds, so
/// a client that outlives a restart finds that it has missed some, and never takes a new event for one that it has
/// seen.
class EventLog {
public:
    static constexpr size_t most_kept = 10'000;

    EventLog();

    void add(Event event);
    /// `listener` is called after each event, with the log locked. It replaces the one before.
    void listen(std::function<void()> listener);
    uint64_t last_number() const;

    struct Page {
        std::vector<Event> events;
        uint64_t last_number = 0;  ///< what to ask after next
        bool missed = false;       ///< events between `number` and these are no longer kept
    };
    Page after(uint64_t number, size_t most) const;

private:
    mutable std::mutex mutex_;
    std::deque<Event> events_;
    uint64_t last_number_;
    std::function<void()> listener_;
};

}  // namespace beambroker
