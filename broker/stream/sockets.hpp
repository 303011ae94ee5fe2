#pragma once

#include <string>

#include <zmq.hpp>

#include "core/bytes.hpp"

namespace beambroker {

/// Binds, and gives the address that the socket really has (a port of * becomes a number). `setting` is named in
/// the Error on failure.
std::string bind_socket(zmq::socket_t& socket, const std::string& endpoint, const std::string& setting);
void connect_socket(zmq::socket_t& socket, const std::string& endpoint, const std::string& setting);

// Neither of these copies.
zmq::message_t to_message(Bytes bytes);
SharedBytes from_message(zmq::message_t message);

}  // namespace beambroker
