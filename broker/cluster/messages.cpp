#include "broker/cluster/messages.hpp"

#include "broker/link/fields.hpp"

namespace beambroker::ranks {
namespace {

template <class Message>
std::optional<Message> decode(const std::optional<Bytes>& bytes) {
    return bytes ? std::optional{serial::decode<Message>(*bytes)} : std::nullopt;
}

}  // namespace

void send(Network& network, size_t to, const ToMember& request) {
    network.send(to, serial::encode(request));
}

void send(Network& network, const ToLeader& report) {
    network.send(0, serial::encode(report));
}

std::optional<ToMember> receive_from_leader(Network& network) {
    return decode<ToMember>(network.receive(0));
}

std::optional<ToLeader> receive_from_member(Network& network, size_t from) {
    return decode<ToLeader>(network.receive(from));
}

}  // namespace beambroker::ranks
