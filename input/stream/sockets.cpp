#include "input/stream/sockets.hpp"

#include <atomic>
#include <cerrno>

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/error.hpp"

namespace beambroker {
namespace {

void allow_ipv6_if_named(zmq::socket_t& socket, const std::string& endpoint) {
    if (endpoint.starts_with("tcp://[")) socket.set(zmq::sockopt::ipv6, true);
}

/// ZeroMQ would take such a path over, where a TCP port that is in use is refused.
bool is_ipc_path_in_use(const std::string& endpoint) {
    constexpr std::string_view scheme = "ipc://";
    if (!endpoint.starts_with(scheme)) return false;
    sockaddr_un address{.sun_family = AF_UNIX};
    endpoint.copy(address.sun_path, sizeof address.sun_path - 1, scheme.size());
    const int probe = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const bool answered = ::connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
    ::close(probe);
    return answered;
}

zmq::message_t lend(SharedBytes bytes) {
    if (bytes.size() == 0) return {};
    // ZeroMQ frees it on a thread of its own. The flag states the ordering that libzmq provides out of TSan's sight.
    struct Held {
        SharedBytes bytes;
        std::atomic<bool> handed_over = false;
    };
    const auto release = [](void* /*data*/, void* owner) {
        const std::unique_ptr<Held> held{static_cast<Held*>(owner)};
        std::ignore = held->handed_over.load();
    };
    auto held = std::make_unique<Held>();
    held->bytes = std::move(bytes);
    zmq::message_t message{const_cast<uint8_t*>(held->bytes.view.data()), held->bytes.size(), release, held.get()};
    held.release()->handed_over = true;
    return message;
}

}  // namespace

std::string bind_socket(zmq::socket_t& socket, const std::string& endpoint, const std::string& setting) {
    if (is_ipc_path_in_use(endpoint)) fail("{}: cannot listen on {}: Address already in use", setting, endpoint);
    try {
        allow_ipv6_if_named(socket, endpoint);
        socket.bind(endpoint);
        return socket.get(zmq::sockopt::last_endpoint);
    } catch (const zmq::error_t& error) {
        const char* hint = error.num() == ENODEV ? " (the host must be an address or interface of this machine)" : "";
        fail("{}: cannot listen on {}: {}{}", setting, endpoint, error.what(), hint);
    }
}

void connect_socket(zmq::socket_t& socket, const std::string& endpoint, const std::string& setting) {
    try {
        allow_ipv6_if_named(socket, endpoint);
        socket.connect(endpoint);
    } catch (const zmq::error_t& error) {
        fail("{}: cannot connect to {}: {}", setting, endpoint, error.what());
    }
}

zmq::message_t to_message(Bytes bytes) {
    return lend(SharedBytes::from(std::move(bytes)));
}

std::optional<RawMessage> try_receive(zmq::socket_t& socket) {
    RawMessage message;
    // ZeroMQ delivers all parts or none.
    for (bool more = true; more;) {
        zmq::message_t part;
        if (!socket.recv(part, zmq::recv_flags::dontwait)) return std::nullopt;
        more = part.more();
        const auto held = std::make_shared<const zmq::message_t>(std::move(part));
        message.parts.push_back({{held->data<uint8_t>(), held->size()}, held});
    }
    return message;
}

bool send_message(zmq::socket_t& socket, const RawMessage& message, const std::function<bool()>& keep_waiting) {
    for (const SharedBytes& bytes : message.parts) {
        zmq::message_t part = lend(bytes);
        // Only the first part can be held up.
        while (!socket.send(part, &bytes == &message.parts.back() ? zmq::send_flags::none : zmq::send_flags::sndmore)) {
            if (!keep_waiting()) return false;
        }
    }
    return true;
}

}  // namespace beambroker
