#include "broker/control/status_socket.hpp"

#include <array>
#include <cerrno>
#include <mutex>
#include <system_error>
#include <vector>

#include <sys/eventfd.h>
#include <unistd.h>
#include <zmq_addon.hpp>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/non_copyable.hpp"
#include "core/task_thread.hpp"
#include "input/stream/sockets.hpp"

namespace beambroker {
namespace {

/// A return address, and last the text.
using Parts = std::vector<std::string>;

/// Carries replies from any thread to the socket's, and wakes it.
class Outbox : NonCopyable {
public:
    Outbox() {
        if (bell_ < 0) fail("cannot create an event descriptor: {}", std::generic_category().message(errno));
    }
    ~Outbox() { ::close(bell_); }

    int bell() const { return bell_; }

    void put(Parts reply) {
        const std::lock_guard lock{mutex_};
        replies_.push_back(std::move(reply));
        eventfd_write(bell_, 1);
    }

    std::vector<Parts> take() {
        const std::lock_guard lock{mutex_};
        eventfd_t rings = 0;
        eventfd_read(bell_, &rings);
        return std::exchange(replies_, {});
    }

private:
    int bell_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    std::mutex mutex_;
    std::vector<Parts> replies_;
};

}  // namespace

struct StatusSocket::Socket {
    zmq::context_t context;
    zmq::socket_t router{context, zmq::socket_type::router};
    std::shared_ptr<Outbox> outbox = std::make_shared<Outbox>();

    void attend(const Answer& answer) {
        std::array<zmq::pollitem_t, 2> sources{
            {{router.handle(), 0, ZMQ_POLLIN, 0}, {nullptr, outbox->bell(), ZMQ_POLLIN, 0}}};
        zmq::poll(sources.data(), sources.size(), std::chrono::milliseconds{100});

        std::vector<zmq::message_t> request;
        if (zmq::recv_multipart(router, std::back_inserter(request), zmq::recv_flags::dontwait)) {
            Parts address;
            for (size_t i = 0; i + 1 < request.size(); ++i) address.push_back(request[i].to_string());
            answer(request.back().to_string_view(), [box = outbox, address](std::string text) {
                Parts reply = address;
                reply.push_back(std::move(text));
                box->put(std::move(reply));
            });
        }
        send_replies();
    }

    void send_replies() {
        for (const Parts& reply : outbox->take()) {
            std::vector<zmq::message_t> parts(reply.begin(), reply.end());
            std::ignore = zmq::send_multipart(router, parts, zmq::send_flags::dontwait);
        }
    }
};

StatusSocket::StatusSocket(const std::string& endpoint) : socket_{std::make_unique<Socket>()} {
    constexpr int64_t longest_request_bytes = 16'000'000;
    socket_->router.set(zmq::sockopt::maxmsgsize, longest_request_bytes);
    socket_->router.set(zmq::sockopt::linger, 100);
    endpoint_ = bind_socket(socket_->router, endpoint, "status.endpoint");
}

StatusSocket::~StatusSocket() {
    stop();
}

void StatusSocket::serve(Answer answer) {
    thread_ = start_thread("status", [this, answer = std::move(answer)] {
        for (bool last_round = false; !last_round;) {
            last_round = stopping_;
            try {
                last_round ? socket_->send_replies() : socket_->attend(answer);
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
