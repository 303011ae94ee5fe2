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
                    --state->count;
                    state->changed.notify_all();
                }};
    }

    /// Until no more than `at_most` pieces are pending.
    void wait(size_t at_most = 0) const {
        std::unique_lock lock{state_->mutex};
        state_->changed.wait(lock, [&] { return state_->count <= at_most; });
    }

    /// False if more than `at_most` pieces are still pending after `limit`.
    bool wait_for(std::chrono::milliseconds limit, size_t at_most = 0) const {
        std::unique_lock lock{state_->mutex};
        return state_->changed.wait_for(lock, limit, [&] { return state_->count <= at_most; });
    }

private:
    struct State {
        std::mutex mutex;
        std::condition_variable changed;
        size_t count = 0;
    };
    std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace beambroker
