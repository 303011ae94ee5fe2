#include "core/task_thread.hpp"

#include <pthread.h>

#include "core/log.hpp"

namespace beambroker {

std::jthread start_thread(const std::string& name, std::function<void()> body) {
    return std::jthread{[name, body = std::move(body)] {
        constexpr size_t longest_name = 15;
        pthread_setname_np(pthread_self(), name.substr(0, longest_name).c_str());
        body();
    }};
}

TaskThread::TaskThread(const std::string& name, size_t capacity_bytes) : queue_{capacity_bytes} {
    thread_ = start_thread(name, [this, name] {
        while (const auto task = queue_.pop()) {
            try {
                (*task)();
            } catch (const std::exception& error) {
                log::error("{}: {}", name, error.what());
            }
        }
    });
}

TaskThread::~TaskThread() {
    queue_.close();
}

}  // namespace beambroker
