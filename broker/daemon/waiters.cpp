#include "broker/daemon/waiters.hpp"

#include <algorithm>

#include "core/task_thread.hpp"

namespace beambroker {

Waiters::Waiters(EventLog& events) : events_{events}, thread_{start_thread("waiters", [this] { run(); })} {
    events_.listen([this] {
        const std::lock_guard lock{mutex_};
        has_new_event_ = true;
        changed_.notify_one();
    });
}

Waiters::~Waiters() {
    events_.listen({});
    stop();
}

void Waiters::add(Attempt attempt, Clock::time_point deadline) {
    std::unique_lock lock{mutex_};
    if (stopping_) {
        lock.unlock();
        attempt(Pressure::stopping);
        return;
    }
    newcomers_.push_back({std::move(attempt), deadline});
    changed_.notify_one();
}

void Waiters::stop() {
    {
        const std::lock_guard lock{mutex_};
        stopping_ = true;
        changed_.notify_one();
    }
    if (thread_.joinable()) thread_.join();
}

void Waiters::run() {
    std::list<Waiter> waiting;  // the oldest first
    for (bool last_round = false; !last_round;) {
        // A series' figures change without an event.
        auto due = Clock::now() + (waiting.empty() ? std::chrono::hours{1} : std::chrono::milliseconds{250});
        for (const Waiter& waiter : waiting) due = std::min(due, waiter.deadline);
        {
            std::unique_lock lock{mutex_};
            changed_.wait_until(lock, due, [&] { return has_new_event_ || stopping_ || !newcomers_.empty(); });
            has_new_event_ = false;
            last_round = stopping_;
            waiting.splice(waiting.end(), newcomers_);
        }
        const auto now = Clock::now();
        waiting.remove_if([&](const Waiter& waiter) {
            if (last_round) return waiter.attempt(Pressure::stopping);
            return waiter.attempt(waiter.deadline <= now ? Pressure::timed_out : Pressure::none);
        });
        for (; waiting.size() > most_waiting; waiting.pop_front()) waiting.front().attempt(Pressure::crowded_out);
    }
}

}  // namespace beambroker
