#include "broker/stream/ingest.hpp"

#include <algorithm>
#include <array>

#include "broker/broker.hpp"
#include "broker/stream/sockets.hpp"
#include "broker/stream/v2_reader.hpp"
#include "core/log.hpp"
#include "core/task_thread.hpp"

namespace beambroker {
namespace {

constexpr std::chrono::milliseconds poll_interval{100};
/// A detector that goes on sending cannot keep the daemon from stopping for longer than this.
constexpr std::chrono::seconds drain_limit{1};
/// ZeroMQ's own queue counts messages, not bytes, so it is kept short; the ByteBudget does the buffering. The
/// connections share this many.
constexpr int socket_queue_messages = 32;
constexpr int most_io_threads = 64;

void deliver(Broker& broker, const SharedBytes& message) {
    v2::Message parsed;
    try {
        parsed = v2::read_message(message);
    } catch (const std::exception& error) {
        broker.add_stray(message,
                         fmt::format("a message of {} bytes is not valid Stream V2: {}", message.size(), error.what()));
        return;
    }
    if (auto* frame = std::get_if<Frame>(&parsed)) broker.add_frame(std::move(*frame));
    if (auto* header = std::get_if<SeriesHeader>(&parsed)) broker.start_series(std::move(*header));
    if (const auto* end = std::get_if<v2::End>(&parsed)) broker.end_series(end->key);
}

}  // namespace

struct Ingest::Connection {
    Connection(zmq::context_t& context, std::string address, size_t index, int count)
        : endpoint{std::move(address)},
          socket{context, zmq::socket_type::pull},
          events{context, zmq::socket_type::pair} {
        socket.set(zmq::sockopt::linger, 0);
        // Left to itself, ZeroMQ gives connections that are made at the same moment the same I/O thread.
        socket.set(zmq::sockopt::affinity, uint64_t{1} << index % most_io_threads);
        socket.set(zmq::sockopt::rcvhwm, std::max(socket_queue_messages / count, 1));
        // A peer that vanishes without closing is noticed in about half a minute, and the link is made again.
        socket.set(zmq::sockopt::tcp_keepalive, 1);
        socket.set(zmq::sockopt::tcp_keepalive_idle, 10);
        socket.set(zmq::sockopt::tcp_keepalive_intvl, 5);
        socket.set(zmq::sockopt::tcp_keepalive_cnt, 4);
        const std::string monitor = fmt::format("inproc://events-{}", index);
        zmq_socket_monitor(socket.handle(), monitor.c_str(), ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED);
        events.set(zmq::sockopt::linger, 0);
        events.connect(monitor);
        connect_socket(socket, endpoint, "input.endpoints");
    }

    ~Connection() { zmq_socket_monitor(socket.handle(), nullptr, 0); }
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;

    void read_events() {
        // An event is two parts: its number and value, then the address.
        for (zmq::message_t part; events.recv(part, zmq::recv_flags::dontwait);) {
            if (!part.more()) continue;
            const bool up = load_little_endian<uint16_t>(part.data<uint8_t>()) == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
            if (connected.exchange(up) != up) log::info("{} {}", up ? "connected to" : "disconnected from", endpoint);
        }
    }

    std::string endpoint;
    zmq::socket_t socket;
    zmq::socket_t events;
    std::atomic<bool> connected = false;
    std::atomic<bool> stalled = false;
};

Ingest::Ingest(const InputSettings& settings, Broker& broker) : broker_{broker} {
    const int count = static_cast<int>(settings.endpoints.size()) * settings.connections;
    context_ = std::make_unique<zmq::context_t>(std::min(count, most_io_threads), 4 * count + 16);
    zmq_ctx_set(context_->handle(), ZMQ_THREAD_NAME_PREFIX, context_number);
    for (const std::string& endpoint : settings.endpoints) {
        for (int i = 0; i < settings.connections; ++i) {
            connections_.push_back(std::make_unique<Connection>(*context_, endpoint, connections_.size(), count));
        }
    }
    running_ = connections_.size();
    for (const auto& connection : connections_) {
        threads_.push_back(start_thread(fmt::format("ingest-{}", threads_.size()), [this, &connection] {
            run(*connection);
            --running_;
        }));
    }
}

Ingest::~Ingest() {
    request_stop();
}

void Ingest::run(Connection& connection) {
    for (Clock::duration draining{}; draining < drain_limit;) {
        if (!broker_.wait_for_room({})) {
            connection.stalled = (connection.socket.get(zmq::sockopt::events) & ZMQ_POLLIN) != 0;
            if (!broker_.wait_for_room(poll_interval)) continue;
        } else {
            connection.stalled = false;
        }
        const bool stopping = stopping_;
        const auto began = Clock::now();
        try {
            if (!receive(connection) && stopping) return;
        } catch (const std::exception& error) {
            broker_.problems().warn("ingest", fmt::format("{}: {}", connection.endpoint, error.what()));
        }
        if (stopping) draining += Clock::now() - began;
    }
}

bool Ingest::receive(Connection& connection) {
    zmq::message_t message;
    while (!connection.socket.recv(message, zmq::recv_flags::dontwait)) {
        std::array<zmq::pollitem_t, 2> items{
            {{connection.socket.handle(), 0, ZMQ_POLLIN, 0}, {connection.events.handle(), 0, ZMQ_POLLIN, 0}}};
        const int ready = zmq_poll(items.data(), items.size(), poll_interval.count());
        if (ready == 0) return false;
        if (items[1].revents != 0) connection.read_events();
    }
    if (!connection.connected) connection.read_events();
    const size_t footprint = message.size() + Frame::bookkeeping_bytes;
    deliver(broker_, broker_.budget().charge(from_message(std::move(message)), footprint));
    return true;
}

bool Ingest::stalled() const {
    return std::ranges::any_of(connections_, [](const auto& connection) { return connection->stalled.load(); });
}

std::vector<Ingest::Link> Ingest::links() const {
    std::vector<Link> all;
    all.reserve(connections_.size());
    for (const auto& connection : connections_) all.push_back({connection->endpoint, connection->connected});
    return all;
}

}  // namespace beambroker
