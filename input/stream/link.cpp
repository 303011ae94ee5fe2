#include "input/stream/link.hpp"

#include <algorithm>
#include <array>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "core/log.hpp"
#include "input/stream/sockets.hpp"

namespace beambroker {
namespace {

/// ZeroMQ cannot pass over a message, but only cut its sender off, which drops all that is queued there. So this is
/// more than any frame has.
constexpr int64_t impossible_part_bytes = int64_t{1} << 34;

/// False for a socket that is not TCP.
bool is_receiving(uint32_t descriptor) {
    constexpr uint32_t longest_pause_ms = 500;
    tcp_info info{};
    socklen_t size = sizeof info;
    return ::getsockopt(static_cast<int>(descriptor), IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
           info.tcpi_last_data_recv < longest_pause_ms;
}

}  // namespace

Link::Link(zmq::context_t& context, std::string endpoint, Options options)
    : endpoint_{std::move(endpoint)},
      options_{std::move(options)},
      socket_{context, options_.subscribe ? zmq::socket_type::sub : zmq::socket_type::pull},
      events_{context, zmq::socket_type::pair} {
    socket_.set(zmq::sockopt::linger, 0);
    // Left to itself, ZeroMQ gives connections that are made at the same moment the same I/O thread.
    socket_.set(zmq::sockopt::affinity, uint64_t{1} << options_.index % most_io_threads);
    socket_.set(zmq::sockopt::rcvhwm, options_.queue_messages);
    socket_.set(zmq::sockopt::maxmsgsize, impossible_part_bytes);
    // A peer that vanishes without closing is noticed in about half a minute. ZeroMQ's own heartbeats would be quicker,
    // but they wait behind the frames, and so would cut a link that is merely not being read.
    socket_.set(zmq::sockopt::tcp_keepalive, 1);
    socket_.set(zmq::sockopt::tcp_keepalive_idle, 10);
    socket_.set(zmq::sockopt::tcp_keepalive_intvl, 5);
    socket_.set(zmq::sockopt::tcp_keepalive_cnt, 4);
    const std::string monitor = fmt::format("inproc://events-{}", options_.index);
    zmq_socket_monitor(socket_.handle(), monitor.c_str(),
                       ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED |
                           ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_CONNECTED);
    events_.set(zmq::sockopt::linger, 0);
    events_.set(zmq::sockopt::rcvhwm, 0);  // a full queue of events would block the I/O thread
    events_.connect(monitor);
    if (options_.subscribe) socket_.set(zmq::sockopt::subscribe, "");
    try {
        if (options_.bind) {
            endpoint_ = bind_socket(socket_, endpoint_, "input.endpoints");
        } else {
            attach();
        }
    } catch (const std::exception&) {
        zmq_socket_monitor(socket_.handle(), nullptr, 0);
        throw;
    }
}

Link::~Link() {
    zmq_socket_monitor(socket_.handle(), nullptr, 0);
}

std::optional<RawMessage> Link::receive(std::chrono::milliseconds limit) {
    for (const auto deadline = Clock::now() + limit;;) {
        if (auto message = try_receive(socket_)) {
            if (!connected_) read_events();
            return message;
        }
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
        std::array<zmq::pollitem_t, 2> items{
            {{socket_.handle(), 0, ZMQ_POLLIN, 0}, {events_.handle(), 0, ZMQ_POLLIN, 0}}};
        if (zmq_poll(items.data(), items.size(), std::max<long>(left.count(), 0)) == 0) break;
        if (items[1].revents != 0) read_events();
    }
    mend();
    return std::nullopt;
}

bool Link::has_message() const {
    return (socket_.get(zmq::sockopt::events) & ZMQ_POLLIN) != 0;
}

void Link::attach() {
    if (options_.bind) {
        bind_socket(socket_, endpoint_, "input.endpoints");
    } else {
        connect_socket(socket_, endpoint_, "input.endpoints");
    }
}

// A start with its mask can be on its way for a second before ZeroMQ shows anything of it.
bool Link::leave_if_quiet() {
    if (std::ranges::any_of(peers_, is_receiving) || has_message()) return false;
    zmq_disconnect(socket_.handle(), endpoint_.c_str());  // which also unbinds
    // The connection ends only once the socket has answered its I/O thread, which it does while it is polled.
    zmq::pollitem_t nothing{socket_.handle(), 0, ZMQ_POLLIN, 0};
    zmq_poll(&nothing, 1, 100);
    read_events();
    abandoned_.reset();
    peers_.clear();
    connected_ = false;
    return true;
}

void Link::read_events() {
    // An event is two parts: its number and value, then the address.
    for (zmq::message_t part; events_.recv(part, zmq::recv_flags::dontwait);) {
        if (!part.more()) continue;
        const auto event = load_little_endian<uint16_t>(part.data<uint8_t>());
        const auto descriptor = load_little_endian<uint32_t>(part.data<uint8_t>() + sizeof event);
        if (event == ZMQ_EVENT_ACCEPTED || event == ZMQ_EVENT_CONNECTED) peers_.insert(descriptor);
        if (event == ZMQ_EVENT_DISCONNECTED) peers_.erase(descriptor);
        if (options_.bind) {
            note_listening(event);
            continue;
        }
        abandoned_ = event == ZMQ_EVENT_DISCONNECTED ? std::optional{Clock::now()} : std::nullopt;
        const bool up = event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
        if (connected_.exchange(up) != up) log::info("{} {}", up ? "connected to" : "disconnected from", endpoint_);
    }
}

// It is the peer that connects again, so here one that was cut off looks like one that left.
void Link::note_listening(uint16_t event) {
    if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
        connected_ = true;
        log::info("a sender has connected to {}", endpoint_);
    }
    if (event != ZMQ_EVENT_DISCONNECTED) return;
    if (peers_.empty()) connected_ = false;
    options_.left();
}

// ZeroMQ never connects again to a peer that it has cut off. Disconnecting drops what is queued, so this is done only
// when nothing is.
void Link::mend() {
    if (!abandoned_ || seconds_since(*abandoned_) < 0.3) return;
    abandoned_.reset();
    options_.cut_off();
    zmq_disconnect(socket_.handle(), endpoint_.c_str());
    attach();
}

}  // namespace beambroker
