#include "broker/publish/subscribers.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <list>
#include <thread>

#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/log.hpp"
#include "core/non_copyable.hpp"
#include "core/text.hpp"
#include "input/stream/sockets.hpp"

namespace beambroker {
namespace {

constexpr size_t most_backlog_bytes = 256'000'000;
/// A subscriber that keeps up has room for more at some time within this.
constexpr std::chrono::milliseconds time_to_show_room{200};

/// ZeroMQ has no way to one of its connections, so they are found among the process's descriptors. Each is looked at
/// through a copy, which cannot come to mean another connection meanwhile.
class Descriptor : NonCopyable {
public:
    explicit Descriptor(int original) : copy_{::fcntl(original, F_DUPFD_CLOEXEC, 0)} {}
    ~Descriptor() {
        if (copy_ >= 0) ::close(copy_);
    }

    bool was_accepted_on(const std::string& endpoint) const {
        sockaddr_storage stored{};
        auto* const address = reinterpret_cast<sockaddr*>(&stored);
        socklen_t size = sizeof stored;
        if (::getpeername(copy_, address, &size) != 0) return false;
        stored = {};
        size = sizeof stored;
        if (::getsockname(copy_, address, &size) != 0) return false;
        if (stored.ss_family == AF_UNIX) {
            return endpoint == fmt::format("ipc://{}", &reinterpret_cast<const sockaddr_un*>(address)->sun_path[0]);
        }
        std::array<char, NI_MAXHOST> host{};
        std::array<char, NI_MAXSERV> port{};
        const int as_numbers = NI_NUMERICHOST | NI_NUMERICSERV;
        if (::getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(), as_numbers) != 0)
            return false;
        return std::ranges::any_of(std::array<const char*, 3>{host.data(), "0.0.0.0", "::"}, [&](const char* bound) {
            return endpoint == fmt::format("tcp://{}:{}", bound, port.data()) ||
                   endpoint == fmt::format("tcp://[{}]:{}", bound, port.data());
        });
    }

    bool has_room() const {
        pollfd writable{copy_, POLLOUT, 0};
        return ::poll(&writable, 1, 0) != 0;
    }

    void disconnect() const { ::shutdown(copy_, SHUT_RDWR); }

private:
    int copy_;
};

}  // namespace

Subscribers::Subscribers(const std::string& endpoint, const std::string& setting, int queued_messages,
                         std::chrono::milliseconds linger) {
    socket_.set(zmq::sockopt::sndhwm, queued_messages);
    socket_.set(zmq::sockopt::linger, static_cast<int>(linger.count()));
    socket_.set(zmq::sockopt::xpub_verboser, 1);  // report every subscriber's coming and going
    endpoint_ = bind_socket(socket_, endpoint, setting);
}

bool Subscribers::any(const std::function<void()>& joined) {
    // The socket reports a subscription with a 1, and its end with a 0.
    for (zmq::message_t event; socket_.recv(event, zmq::recv_flags::dontwait);) {
        if (event.empty() || *event.data<uint8_t>() > 1) continue;
        const bool is_new = *event.data<uint8_t>() == 1;
        count_ += is_new ? 1 : -1;
        if (is_new) joined();
    }
    return count_ > 0;
}

void Subscribers::send(Bytes message) {
    const size_t bytes = message.size();
    if (*backlog_bytes_ > std::max(most_backlog_bytes, 2 * bytes)) disconnect_those_behind();
    *backlog_bytes_ += bytes;
    const auto sent = [backlog = backlog_bytes_, bytes](const Bytes* held) {
        std::default_delete<const Bytes>{}(held);
        *backlog -= bytes;
    };
    const std::shared_ptr<const Bytes> held{std::make_unique<const Bytes>(std::move(message)).release(), sent};
    send_message(socket_, {{{*held, held}}}, [] { return false; });
}

void Subscribers::disconnect_those_behind() const {
    std::list<Descriptor> behind;
    std::error_code unlisted;
    for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd", unlisted}) {
        std::error_code gone;
        if (!entry.is_socket(gone)) continue;
        const auto number = static_cast<int>(parse_number(entry.path().filename().string()).value_or(-1));
        if (!behind.emplace_back(number).was_accepted_on(endpoint_)) behind.pop_back();
    }
    for (const auto until = Clock::now() + time_to_show_room; !behind.empty() && Clock::now() < until;) {
        behind.remove_if(std::mem_fn(&Descriptor::has_room));
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    for (const Descriptor& subscriber : behind) subscriber.disconnect();
    if (behind.empty()) return;
    log::warning("subscribers of {} that were {} behind are disconnected: {}", endpoint_,
                 format_bytes(static_cast<double>(*backlog_bytes_)), behind.size());
}

}  // namespace beambroker
