#include "core/task_thread.hpp"

#include <pthread.h>

#include "core/log.hpp"

namespace beambroker {
namespace {

void run_and_log_failure(const std::string& thread_name, const std::function<void()>& task) {
    try {
        task();
    } catch (const std::exception& error) {
        log::error("{}: {}", thread_name, error.what());
    }
}

}  // namespace

std::jthread start_thread(const std::string& name, std::function<void()> body) {
    return std::jthread{[name, body = std::move(body)] {
        constexpr size_t longest_name = 15;
        pthread_setname_np(pthread_self(), name.substr(0, longest_name).c_str());
        body();
    }};
}

TaskThread::TaskThread(const std::string& name, size_t capacity_bytes) : queue_{capacity_bytes} {
    thread_ = start_thread(name, [this, name] {
        while (const auto task = queue_.pop()) run_and_log_failure(name, *task);
    });
}

TaskThread::~TaskThread() {
    queue_.close();
}

Periodic::Periodic(const std::string& name, Clock::duration interval, std::function<void()> job) {
    thread_ = start_thread(name, [this, name, interval, job = std::move(job)] {
        for (Clock::time_point due = Clock::now(); rest_until(due);) {
            due = Clock::now() + interval;
            run_and_log_failure(name, job);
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
