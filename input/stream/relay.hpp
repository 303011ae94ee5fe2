#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "core/frame.hpp"
#include "core/non_copyable.hpp"
#include "core/problems.hpp"
#include "core/time.hpp"

namespace beambroker {

/// Passes the input on unchanged to one more consumer, through a PUSH socket. Its queue is its own, outside the
/// buffer, so a consumer that is slow or absent costs only that consumer its images.
class Relay : NonCopyable {
public:
    Relay(const std::string& endpoint, size_t queue_bytes, Problems& problems);
    /// Gives the consumer a moment to take what is left.
    ~Relay();

    /// Never waits. When the queue is full the oldest images go, so that starts and ends still arrive.
    void pass(const RawMessage& message, bool is_start_or_end);

    struct Status {
        std::string endpoint;
        uint64_t sent = 0;
        uint64_t left_out = 0;
        size_t queued_bytes = 0;
    };
    Status status() const;

private:
    struct Socket;
    struct Entry {
        RawMessage message;
        uint64_t number;
        Clock::time_point expiry;

        size_t bytes() const { return message.size() + Frame::bookkeeping_bytes; }
    };

    void run();
    std::optional<Entry> next();
    Entry pop(std::deque<Entry>& queue);
    bool worth_waiting_for(const Entry& entry) const;
    void note_left_out(uint64_t count);

    const size_t queue_bytes_;
    Problems& problems_;
    std::unique_ptr<Socket> socket_;

    mutable std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Entry> images_;
    std::deque<Entry> starts_and_ends_;
    uint64_t passed_ = 0;
    Status status_;
    std::optional<Clock::time_point> stop_by_;
    std::jthread thread_;
};

}  // namespace beambroker
