#include "broker/control/status_socket.hpp"

#include <vector>

#include <zmq_addon.hpp>

#include "broker/stream/sockets.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/task_thread.hpp"

namespace beambroker {

struct StatusSocket::Socket {
    zmq::context_t context;
    zmq::socket_t router{context, zmq::socket_type::router};

    /// The parts before the last are the return address.
    void answer_one(const Answer& answer) {
        std::vector<zmq::message_t> parts;
        if (!zmq::recv_multipart(router, std::back_inserter(parts))) return;
        parts.back() = zmq::message_t{answer(parts.back().to_string_view())};
        std::ignore = zmq::send_multipart(router, parts, zmq::send_flags::dontwait);
    }
};

StatusSocket::StatusSocket(const std::string& endpoint) : socket_{std::make_unique<Socket>()} {
    constexpr int64_t longest_request_bytes = 16'000'000;
    socket_->router.set(zmq::sockopt::maxmsgsize, longest_request_bytes);
    socket_->router.set(zmq::sockopt::linger, 100);
    socket_->router.set(zmq::sockopt::rcvtimeo, 100);
    endpoint_ = bind_socket(socket_->router, endpoint, "status.endpoint");
}

StatusSocket::~StatusSocket() {
    stop();
}

void StatusSocket::serve(Answer answer) {
    thread_ = start_thread("status", [this, answer = std::move(answer)] {
        while (!stopping_) {
            try {
                socket_->answer_one(answer);
            } catch (const std::exception& error) {
                log::warning("status socket: {}", error.what());
            }
        }
    });
}

void StatusSocket::stop() {
    stopping_ = true;
    if (thread_.joinable()) thread_.join();
}

std::string ask(const std::string& endpoint, const std::string& request, std::chrono::milliseconds limit) {
    zmq::context_t context;
    zmq::socket_t socket{context, zmq::socket_type::req};
    socket.set(zmq::sockopt::linger, 0);
    socket.set(zmq::sockopt::sndtimeo, static_cast<int>(limit.count()));
    socket.set(zmq::sockopt::rcvtimeo, static_cast<int>(limit.count()));
    connect_socket(socket, endpoint, "status.endpoint");
    zmq::message_t reply;
    if (!socket.send(zmq::buffer(request), zmq::send_flags::none) || !socket.recv(reply)) {
        fail("no answer from {} in {} s; is `beambroker serve` running, with that status.endpoint?", endpoint,
             std::chrono::duration<double>{limit}.count());
    }
    return reply.to_string();
}

}  // namespace beambroker
