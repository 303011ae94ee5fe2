#pragma once

#include "input/stream/sender.hpp"

namespace beambroker::sls {

/// Acts as a JUNGFRAU's receivers, with a socket for each module. Unlike them, it waits for its consumer.
class ModuleSender : NonCopyable {
public:
    /// The sockets have that TCP port and the following ones, or that path with "-1", "-2" and so on after the first.
    ModuleSender(const std::string& first_endpoint, size_t modules);

    const std::vector<std::string>& endpoints() const { return endpoints_; }
    /// Sends a series of raw words as one run, as Sender does.
    uint64_t send(FrameSource& source, double rate_Hz, const Sender::Progress& progress);

private:
    bool wait_for_subscribers(const Sender::Progress& progress);

    zmq::context_t context_;
    std::vector<zmq::socket_t> sockets_;
    std::vector<std::string> endpoints_;
    size_t subscribed_ = 0;
    uint64_t next_number_ = 1;
    uint64_t runs_ = 0;
};

}  // namespace beambroker::sls
