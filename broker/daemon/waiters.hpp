#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "broker/series/events.hpp"
#include "core/non_copyable.hpp"

namespace beambroker {

/// Holds the requests that are answered when something has happened, so that they hold up no other.
class Waiters : NonCopyable {
public:
    /// A client that has gone cannot be told from one that waits, so beyond this many the oldest is sent away.
    static constexpr size_t most_waiting = 1000;

    /// Why a request must be answered now.
    enum class Pressure { none, timed_out, crowded_out, stopping };
    /// Answers its request and returns true, or else returns false. Under pressure it must answer. It must not throw.
    using Attempt = std::function<bool(Pressure)>;

    explicit Waiters(EventLog& events);
    ~Waiters();

    /// `attempt` is made at once, after each event and a few times a second, on this object's thread.
    void add(Attempt attempt, Clock::time_point deadline);
    /// Answers all who wait, and from now on each newcomer at once.
    void stop();

private:
    struct Waiter {
        Attempt attempt;
        Clock::time_point deadline;
    };

    void run();

    EventLog& events_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::list<Waiter> newcomers_;
    bool has_new_event_ = false;
    bool stopping_ = false;
    std::jthread thread_;
};

}  // namespace beambroker
