#pragma once

#include <functional>
#include <string>
#include <thread>

#include "core/bounded_queue.hpp"
#include "core/non_copyable.hpp"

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

}  // namespace beambroker
