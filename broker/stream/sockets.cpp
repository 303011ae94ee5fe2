#include "broker/stream/sockets.hpp"

#include <cerrno>

#include "core/error.hpp"

namespace beambroker {
namespace {

void allow_ipv6_if_named(zmq::socket_t& socket, const std::string& endpoint) {
    if (endpoint.starts_with("tcp://[")) socket.set(zmq::sockopt::ipv6, true);
}

}  // namespace

std::string bind_socket(zmq::socket_t& socket, const std::string& endpoint, const std::string& setting) {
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
    auto held = std::make_unique<Bytes>(std::move(bytes));
    const auto release = [](void* /*data*/, void* owner) {
        std::unique_ptr<Bytes>{static_cast<Bytes*>(owner)}.reset();
    };
    zmq::message_t message{held->data(), held->size(), release, held.get()};
    std::ignore = held.release();
    return message;
}

SharedBytes from_message(zmq::message_t message) {
    auto held = std::make_shared<const zmq::message_t>(std::move(message));
    return {{held->data<uint8_t>(), held->size()}, held};
}

}  // namespace beambroker
