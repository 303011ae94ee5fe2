#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "core/bounded_queue.hpp"
#include "core/non_copyable.hpp"
#include "core/time.hpp"

namespace beambroker {

/// Starts a thread under a name that `top -H` and debuggers show.
std::jthread start_thread(const std::string& name, std::function<void()> body);

/// A thread that runs tasks in the order given. Whatever only its tasks touch needs no lock. Destruction runs the
/// tasks that are still queued.
class TaskThread : NonCopyable {
public:
    using Task = std::function<void()>;

    TaskThread(const std::string& name, size_t capacity_bytes);
    ~TaskThread();

    /// Waits until there is room for the `bytes` that the task holds.
    void post(Task task, size_t bytes = 0) { queue_.push(std::move(task), bytes); }
    bool try_post(Task task, size_t bytes) { return queue_.try_push(std::move(task), bytes); }
    QueueFill fill() const { return queue_.fill(); }

private:
    BoundedQueue<Task> queue_;
    std::jthread thread_;
};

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
