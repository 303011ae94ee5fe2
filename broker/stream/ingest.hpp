#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "config/settings.hpp"

namespace zmq {
class context_t;  // NOLINT(readability-identifier-naming)
}

namespace beambroker {

class Broker;

/// Pulls the detector's messages into the broker, with a thread for each connection.
class Ingest {
public:
    /// ZeroMQ puts it before the names of the threads that receive.
    static constexpr int context_number = 1;

    Ingest(const InputSettings& settings, Broker& broker);
    ~Ingest();
    Ingest(const Ingest&) = delete;
    Ingest& operator=(const Ingest&) = delete;

    /// Asks the threads to take in what has already reached this machine, and then to end.
    void request_stop() { stopping_ = true; }
    bool stopped() const { return running_ == 0; }
    /// Whether a connection has a message waiting, for which the broker has no room.
    bool stalled() const;

    struct Link {
        std::string endpoint;
        bool connected;
    };
    std::vector<Link> links() const;

private:
    struct Connection;

    void run(Connection& connection);
    /// False if nothing came for a moment.
    bool receive(Connection& connection);

    Broker& broker_;
    std::atomic<bool> stopping_ = false;
    std::atomic<size_t> running_ = 0;
    std::unique_ptr<zmq::context_t> context_;
    std::vector<std::unique_ptr<Connection>> connections_;
    std::vector<std::jthread> threads_;
};

}  // namespace beambroker
