#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <limits>
#include <mutex>
#include <optional>
#include <utility>

#include "core/spinning.hpp"

namespace beambroker {

struct QueueFill {
    size_t items = 0;
    size_t bytes = 0;
    size_t capacity_bytes = 0;
};

/// For a queue whose items are already paid for out of a ByteBudget.
constexpr size_t bounded_elsewhere = std::numeric_limits<size_t>::max();

/// A queue between threads, bounded by the bytes that its items hold. An empty queue takes an item of any size, and
/// an item of no size always fits.
template <class T>
class BoundedQueue {
public:
    explicit BoundedQueue(size_t capacity_bytes) : capacity_{capacity_bytes} { spin_before_sleeping(mutex_); }

    /// Waits for room. False if the queue is closed.
    bool push(T item, size_t bytes) {
        std::unique_lock lock{mutex_};
        has_room_.wait(lock, [&] { return closed_ || fits(bytes); });
        return add(lock, std::move(item), bytes);
    }

    /// False if the queue is full or closed.
    bool try_push(T item, size_t bytes) {
        std::unique_lock lock{mutex_};
        return fits(bytes) && add(lock, std::move(item), bytes);
    }

    /// Waits for an item. Gives nothing once the queue is closed and empty.
    std::optional<T> pop() {
        std::unique_lock lock{mutex_};
        ++waiting_;
        has_item_.wait(lock, [&] { return closed_ || !items_.empty(); });
        --waiting_;
        return items_.empty() ? std::nullopt : take();
    }

    /// Gives the next item if it `suits`, and there are more than those who wait will take.
    template <class Suits>
    std::optional<T> pop_spare(const Suits& suits) {
        const std::lock_guard lock{mutex_};
        return items_.size() > waiting_ && suits(items_.front().first) ? take() : std::nullopt;
    }

    /// Refuses new items. Those already in are still handed out.
    void close() {
        const std::lock_guard lock{mutex_};
        closed_ = true;
        has_item_.notify_all();
        has_room_.notify_all();
    }

    QueueFill fill() const {
        const std::lock_guard lock{mutex_};
        return {items_.size(), bytes_, capacity_};
    }

private:
    bool fits(size_t bytes) const { return bytes == 0 || bytes_ == 0 || bytes_ + bytes <= capacity_; }

    std::optional<T> take() {
        std::optional<T> item{std::move(items_.front().first)};
        bytes_ -= items_.front().second;
        items_.pop_front();
        has_room_.notify_all();
        return item;
    }

    bool add(std::unique_lock<std::mutex>& lock, T item, size_t bytes) {
        if (closed_) return false;
        items_.emplace_back(std::move(item), bytes);
        bytes_ += bytes;
        lock.unlock();  // or the thread that wakes would at once wait again
        has_item_.notify_one();
        return true;
    }

    const size_t capacity_;
    mutable std::mutex mutex_;
    std::condition_variable has_item_;
    std::condition_variable has_room_;
    std::deque<std::pair<T, size_t>> items_;
    size_t bytes_ = 0;
    size_t waiting_ = 0;
    bool closed_ = false;
};

}  // namespace beambroker
