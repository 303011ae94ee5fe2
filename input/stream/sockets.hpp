#pragma once

#include <functional>
#include <optional>
#include <string>

#include <zmq.hpp>

#include "core/frame.hpp"

namespace beambroker {

/// Binds, and gives the address that the socket really has (a port of * becomes a number). `setting` is named in
/// the Error on failure.
std::string bind_socket(zmq::socket_t& socket, const std::string& endpoint, const std::string& setting);
void connect_socket(zmq::socket_t& socket, const std::string& endpoint, const std::string& setting);

// None of these copies.
zmq::message_t to_message(Bytes bytes);
/// Nothing if no message is waiting.
std::optional<RawMessage> try_receive(zmq::socket_t& socket);
/// Asks `keep_waiting` each time that the socket's send timeout runs out. False if that gave up.
bool send_message(zmq::socket_t& socket, const RawMessage& message, const std::function<bool()>& keep_waiting);

}  // namespace beambroker
