#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "core/non_copyable.hpp"
#include "core/time.hpp"

namespace beambroker {

/// A thread that does one job at once, and then again and again, until it is destroyed.
class Periodic : NonCopyable {
public:
    /// `interval` is from the start of one round to the start of the next.
    Periodic(const std::string& name, Clock::duration interval, std::function<void()> job);
    ~Periodic();

    /// Has a round begin after this call, without waiting for the interval.
    void hurry();

private:
    /// False if the thread is to end.
    bool rest_until(Clock::time_point due);

    std::mutex mutex_;
    std::condition_variable changed_;
    bool hurried_ = false;
    bool stopping_ = false;
    std::jthread thread_;
};

}  // namespace beambroker
