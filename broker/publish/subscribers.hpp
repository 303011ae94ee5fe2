#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include <zmq.hpp>

#include "core/bytes.hpp"
#include "core/time.hpp"

namespace beambroker {

/// A PUB socket whose memory is bounded in bytes. ZeroMQ counts only messages, so if large ones pile up for a
/// subscriber that does not read, its connection is ended; it then connects again by itself. One thread uses it.
class Subscribers {
public:
    /// `setting` names the endpoint in an error. On closing, what is queued has `linger` to leave.
    Subscribers(const std::string& endpoint, const std::string& setting, int queued_messages,
                std::chrono::milliseconds linger);

    /// Calls `joined` for each that is new.
    bool any(const std::function<void()>& joined = [] {});
    void send(Bytes message);
    const std::string& endpoint() const { return endpoint_; }

private:
    void disconnect_those_behind() const;

    std::shared_ptr<std::atomic<size_t>> backlog_bytes_ = std::make_shared<std::atomic<size_t>>(0);
    zmq::context_t context_;
    zmq::socket_t socket_{context_, zmq::socket_type::xpub};
    std::string endpoint_;
    int count_ = 0;
};

}  // namespace beambroker
