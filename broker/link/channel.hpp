#pragma once

#include <condition_variable>
#include <mutex>

#include "broker/link/messages.hpp"

namespace beambroker::link {

/// One end of the socket between the two processes.
class Channel : NonCopyable {
public:
    explicit Channel(int descriptor);
    ~Channel();

    // Any thread may send, and does so for the others that come meanwhile. It waits while the other end does not read,
    // and does nothing once that is gone.
    void send(const ToAnalysis& message) { send({&message, 1}); }
    void send(std::span<const ToAnalysis> messages);
    void tell(const FromAnalysis& message);
    /// Waits until all has been sent.
    void flush();
    /// Ends all waiting, at both ends.
    void shut() const;

    /// For one thread. It gives nothing once the other end is gone, or has been silent for that long while this process
    /// was running.
    template <class Message>
    std::optional<Message> receive(double longest_silence_s = INFINITY);
    bool was_silent() const { return was_silent_; }

private:
    void send_bytes(Bytes bytes);
    bool fill(size_t bytes, double longest_silence_s);

    const int descriptor_;
    std::mutex mutex_;
    std::condition_variable sent_;
    Bytes outbox_;
    bool sending_ = false;
    Bytes received_;
    size_t begin_ = 0;
    size_t end_ = 0;
    bool was_silent_ = false;
};

}  // namespace beambroker::link
