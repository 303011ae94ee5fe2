#pragma once

#include <deque>
#include <mutex>

#include "broker/series/broker.hpp"

namespace beambroker {

/// Turns running totals into rates over the last two seconds.
class Rates {
public:
    void sample(const Totals& totals, Clock::time_point now) {
        const std::lock_guard lock{mutex_};
        samples_.push_back({totals, now});
        while (now - samples_.front().time > std::chrono::seconds{2}) samples_.pop_front();
    }

    double per_second(uint64_t Totals::* count) const {
        const std::lock_guard lock{mutex_};
        if (samples_.size() < 2) return 0;
        const auto gained = static_cast<double>(samples_.back().totals.*count - samples_.front().totals.*count);
        return gained / seconds_between(samples_.front().time, samples_.back().time);
    }

private:
    struct Sample {
        Totals totals;
        Clock::time_point time;
    };

    mutable std::mutex mutex_;
    std::deque<Sample> samples_;
};

}  // namespace beambroker
