#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>

namespace beambroker {

/// Counts work that was handed to other threads. A piece of work is over when its ticket is destroyed, so no path,
/// a failing one included, can leave a waiter hanging.
class PendingWork {
public:
    using Ticket = std::shared_ptr<const void>;

    Ticket add() {
        const std::lock_guard lock{state_->mutex};
        ++state_->count;
        return {state_.get(), [state = state_](const void*) {
                    const std::lock_guard inner{state->mutex};
                    if (--state->count == 0) state->idle.notify_all();
                }};
    }

    size_t count() const {
        const std::lock_guard lock{state_->mutex};
        return state_->count;
    }

    void wait() const {
        std::unique_lock lock{state_->mutex};
        state_->idle.wait(lock, [&] { return state_->count == 0; });
    }

    /// False if work is still pending after `limit`.
    bool wait_for(std::chrono::milliseconds limit) const {
        std::unique_lock lock{state_->mutex};
        return state_->idle.wait_for(lock, limit, [&] { return state_->count == 0; });
    }

private:
    struct State {
        std::mutex mutex;
        std::condition_variable idle;
        size_t count = 0;
    };
    std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace beambroker
