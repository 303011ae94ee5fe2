#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "config/settings.hpp"
#include "core/frame.hpp"
#include "core/non_copyable.hpp"

namespace zmq {
class context_t;  // NOLINT(readability-identifier-naming)
}

namespace beambroker {

class Intake;
class Relay;
namespace sls {
class Joiner;
}

/// Pulls the detector's messages into an intake, with a thread for each connection.
class Ingest : NonCopyable {
public:
    /// ZeroMQ puts it before the names of the threads that receive.
    static constexpr int context_number = 1;

    /// `relay` may be null. A `joiner` takes the messages first, if each connection has only a part of every frame.
    Ingest(const InputSettings& settings, Intake& intake, Relay* relay, sls::Joiner* joiner = nullptr);
    ~Ingest();

    /// Asks the threads to take in what has already reached this machine, and then to end.
    void request_stop() { stopping_ = true; }
    bool stopped() const { return running_ == 0; }
    /// While this is set, each link is left as soon as nothing is on its way over it. Afterwards it is made again.
    void want_to_leave(bool wanted) { leaving_ = wanted; }
    /// Whether all links have been left, and all that came over them has been handed on.
    bool away() const;
    /// Whether a connection has a message waiting, for which there is no room.
    bool stalled() const;

    struct LinkState {
        std::string endpoint;
        bool connected;
    };
    std::vector<LinkState> links() const;

private:
    struct Connection;

    void run(Connection& connection);
    /// False if there is still no room for its next message after a while.
    bool may_read(Connection& connection);
    /// False if there was no message.
    bool read_next(Connection& connection);
    void deliver(const RawMessage& received, Connection& connection);

    Intake& intake_;
    Relay* relay_;
    sls::Joiner* joiner_;
    StreamProtocol protocol_;
    size_t max_message_bytes_;
    std::atomic<bool> stopping_ = false;
    std::atomic<bool> leaving_ = false;
    std::atomic<size_t> reading_ = 0;
    std::atomic<size_t> running_ = 0;
    std::unique_ptr<zmq::context_t> context_;
    std::vector<std::unique_ptr<Connection>> connections_;
    std::vector<std::jthread> threads_;
};

}  // namespace beambroker
