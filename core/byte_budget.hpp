#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "core/bounded_queue.hpp"
#include "core/bytes.hpp"

namespace beambroker {

/// Bounds the memory of all frames in the program, wherever they wait. A message counts once, however many queues
/// share it, from when it is charged until its last holder lets go.
class ByteBudget {
public:
    explicit ByteBudget(size_t capacity_bytes);

    /// Never refuses, because the bytes have already arrived: readers call `wait_for_room` before they read.
    SharedBytes charge(SharedBytes message, size_t bytes);
    /// For what was made from a message that is already counted, and lives as long as `part`.
    SharedBytes charge_more(SharedBytes part, size_t bytes);

    bool wait_for_room(std::chrono::milliseconds limit) const;
    QueueFill fill() const;

private:
    struct Account {
        std::mutex mutex;
        std::condition_variable released;
        QueueFill fill;
    };
    class Charge;

    std::shared_ptr<Account> account_;
};

}  // namespace beambroker
