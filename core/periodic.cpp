#include "core/periodic.hpp"

#include "core/log.hpp"
#include "core/task_thread.hpp"

namespace beambroker {

Periodic::Periodic(const std::string& name, Clock::duration interval, std::function<void()> job) {
    thread_ = start_thread(name, [this, name, interval, job = std::move(job)] {
        for (Clock::time_point due = Clock::now(); rest_until(due);) {
            due = Clock::now() + interval;
            try {
                job();
            } catch (const std::exception& error) {
                log::error("{}: {}", name, error.what());
            }
        }
    });
}

Periodic::~Periodic() {
    const std::lock_guard lock{mutex_};
    stopping_ = true;
    changed_.notify_all();
}

void Periodic::hurry() {
    const std::lock_guard lock{mutex_};
    hurried_ = true;
    changed_.notify_all();
}

bool Periodic::rest_until(Clock::time_point due) {
    std::unique_lock lock{mutex_};
    changed_.wait_until(lock, due, [&] { return hurried_ || stopping_; });
    hurried_ = false;
    return !stopping_;
}

}  // namespace beambroker
