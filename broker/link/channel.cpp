#include "broker/link/channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "broker/link/fields.hpp"
#include "core/error.hpp"
#include "core/spinning.hpp"

namespace beambroker::link {
namespace {

constexpr timeval receive_step{.tv_usec = 250'000};
constexpr size_t usual_room_bytes = 1 << 20;
/// No message is so long, so the other process has lost its mind.
constexpr uint64_t most_message_bytes = 4'000'000'000;

template <class Message>
void append_message(Bytes& bytes, const Message& message) {
    const size_t begin = bytes.size() + sizeof(uint64_t);
    bytes.resize(begin);
    serial::append_encoded(bytes, message);
    const uint64_t size = bytes.size() - begin;
    std::memcpy(bytes.data() + begin - sizeof size, &size, sizeof size);
}

}  // namespace

Channel::Channel(int descriptor) : descriptor_{descriptor} {
    spin_before_sleeping(mutex_);
    const int room = 4 << 20;  // the system grants less, unless it is tuned for a detector
    setsockopt(descriptor_, SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
    setsockopt(descriptor_, SOL_SOCKET, SO_RCVTIMEO, &receive_step, sizeof receive_step);
}

Channel::~Channel() {
    close(descriptor_);
}

void Channel::shut() const {
    shutdown(descriptor_, SHUT_RDWR);
}

void Channel::send(std::span<const ToAnalysis> messages) {
    Bytes bytes;
    for (const ToAnalysis& message : messages) append_message(bytes, message);
    send_bytes(std::move(bytes));
}

void Channel::tell(const FromAnalysis& message) {
    Bytes bytes;
    append_message(bytes, message);
    send_bytes(std::move(bytes));
}

void Channel::send_bytes(Bytes bytes) {
    std::unique_lock lock{mutex_};
    sent_.wait(lock, [&] { return outbox_.size() < usual_room_bytes; });
    if (std::exchange(sending_, true)) return append(outbox_, bytes);
    for (; !bytes.empty(); bytes = std::exchange(outbox_, {})) {
        sent_.notify_all();
        lock.unlock();
        for (ByteSpan rest = bytes; !rest.empty();) {
            const ssize_t sent = ::send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL);
            if (sent < 0 && errno == EINTR) continue;
            if (sent < 0) shut();
            rest = rest.subspan(sent < 0 ? rest.size() : static_cast<size_t>(sent));
        }
        lock.lock();
    }
    sending_ = false;
    sent_.notify_all();
}

void Channel::flush() {
    std::unique_lock lock{mutex_};
    sent_.wait(lock, [&] { return !sending_; });
}

bool Channel::fill(size_t bytes, double longest_silence_s) {
    if (end_ - begin_ >= bytes) return true;
    std::copy(received_.data() + begin_, received_.data() + end_, received_.data());
    end_ -= std::exchange(begin_, 0);
    received_.resize(std::max({bytes, end_, usual_room_bytes}));
    if (received_.size() == usual_room_bytes) received_.shrink_to_fit();
    // Steps are counted, since the clock also runs while this process is stopped.
    for (double silent_s = 0; end_ < bytes;) {
        const ssize_t got = recv(descriptor_, received_.data() + end_, received_.size() - end_, 0);
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) return false;
        end_ += static_cast<size_t>(std::max<ssize_t>(got, 0));
        silent_s = got > 0 ? 0 : silent_s + 1e-6 * receive_step.tv_usec;
        was_silent_ = silent_s >= longest_silence_s;
        if (was_silent_) return false;
    }
    return true;
}

template <class Message>
std::optional<Message> Channel::receive(double longest_silence_s) {
    if (!fill(sizeof(uint64_t), longest_silence_s)) return std::nullopt;
    const auto size = load_little_endian<uint64_t>(received_.data() + begin_);
    if (size > most_message_bytes) fail("a message claims {} bytes", size);
    begin_ += sizeof size;
    if (!fill(size, longest_silence_s)) return std::nullopt;
    return serial::decode<Message>({received_.data() + std::exchange(begin_, begin_ + size), size});
}

template std::optional<ToAnalysis> Channel::receive(double);
template std::optional<FromAnalysis> Channel::receive(double);

}  // namespace beambroker::link
