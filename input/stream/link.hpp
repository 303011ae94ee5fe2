#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include <zmq.hpp>

#include "core/frame.hpp"
#include "core/non_copyable.hpp"
#include "core/time.hpp"

namespace beambroker {

/// One PULL or SUB connection to a detector, which comes back unaided however it was lost. It belongs to one thread;
/// only `endpoint` and `connected` may be called from others.
class Link : NonCopyable {
public:
    struct Options {
        size_t index = 0;  ///< different for each link of a context
        int queue_messages = 32;
        /// Told that the peer broke ZeroMQ's protocol or announced an impossible message.
        std::function<void()> cut_off = [] {};
        bool subscribe = false;
        bool bind = false;  ///< then any number of peers may connect
        /// Told that a peer of a bound socket is gone, which it may be for either of those reasons.
        std::function<void()> left = [] {};
    };
    static constexpr int most_io_threads = 64;

    Link(zmq::context_t& context, std::string endpoint, Options options);
    ~Link();

    std::optional<RawMessage> receive(std::chrono::milliseconds limit);
    bool has_message() const;
    /// Disconnects, or stops listening, unless a message is waiting or on its way.
    bool leave_if_quiet();
    /// Undoes that.
    void attach();
    const std::string& endpoint() const { return endpoint_; }
    bool connected() const { return connected_; }

private:
    void read_events();
    void note_listening(uint16_t event);
    void mend();

    std::string endpoint_;
    Options options_;
    zmq::socket_t socket_;
    zmq::socket_t events_;
    std::atomic<bool> connected_ = false;
    std::optional<Clock::time_point> abandoned_;  // when it was lost, unless ZeroMQ has said that it tries again
    std::set<uint32_t> peers_;                    // by descriptor
};

}  // namespace beambroker
