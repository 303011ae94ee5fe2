#include "input/stream/relay.hpp"

#include "core/log.hpp"
#include "core/task_thread.hpp"
#include "input/stream/sockets.hpp"

namespace beambroker {
namespace {

/// A consumer that joins later is not sent the series of hours ago.
constexpr std::chrono::seconds longest_wait{60};
constexpr std::chrono::seconds relay_drain_limit{1};

}  // namespace

struct Relay::Socket {
    zmq::context_t context;
    zmq::socket_t push{context, zmq::socket_type::push};
};

Relay::Relay(const std::string& endpoint, size_t queue_bytes, Problems& problems)
    : queue_bytes_{queue_bytes}, problems_{problems}, socket_{std::make_unique<Socket>()} {
    socket_->push.set(zmq::sockopt::sndhwm, 8);
    socket_->push.set(zmq::sockopt::sndtimeo, 100);
    socket_->push.set(zmq::sockopt::linger, 1000);
    status_.endpoint = bind_socket(socket_->push, endpoint, "publish.relay");
    thread_ = start_thread("relay", [this] { run(); });
}

Relay::~Relay() {
    const std::lock_guard lock{mutex_};
    stop_by_ = Clock::now() + relay_drain_limit;
    changed_.notify_one();
}

void Relay::pass(const RawMessage& message, bool is_start_or_end) {
    uint64_t left_out = 0;
    {
        const std::lock_guard lock{mutex_};
        std::deque<Entry>& queue = is_start_or_end ? starts_and_ends_ : images_;
        queue.push_back({message, passed_++, Clock::now() + longest_wait});
        status_.queued_bytes += queue.back().bytes();
        for (; status_.queued_bytes > queue_bytes_ && images_.size() + starts_and_ends_.size() > 1; ++left_out) {
            pop(images_.empty() ? starts_and_ends_ : images_);
        }
    }
    changed_.notify_one();
    if (left_out > 0) note_left_out(left_out);
}

Relay::Entry Relay::pop(std::deque<Entry>& queue) {
    Entry entry = std::move(queue.front());
    queue.pop_front();
    status_.queued_bytes -= entry.bytes();
    return entry;
}

std::optional<Relay::Entry> Relay::next() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [&] { return stop_by_ || !images_.empty() || !starts_and_ends_.empty(); });
    if (starts_and_ends_.empty()) return images_.empty() ? std::nullopt : std::optional{pop(images_)};
    return pop(!images_.empty() && images_.front().number < starts_and_ends_.front().number ? images_
                                                                                            : starts_and_ends_);
}

bool Relay::worth_waiting_for(const Entry& entry) const {
    const std::lock_guard lock{mutex_};
    return Clock::now() < std::min(entry.expiry, stop_by_.value_or(entry.expiry));
}

void Relay::run() {
    while (const std::optional<Entry> entry = next()) {
        const auto keep_waiting = [&] { return worth_waiting_for(*entry); };
        bool sent = false;
        try {
            sent = keep_waiting() && send_message(socket_->push, entry->message, keep_waiting);
        } catch (const zmq::error_t& error) {
            log::warning("relay: {}", error.what());
        }
        if (!sent) note_left_out(1);
        const std::lock_guard lock{mutex_};
        status_.sent += sent ? 1 : 0;
    }
}

void Relay::note_left_out(uint64_t count) {
    problems_.warn("relay", "the relay's consumer is slow or absent, and misses messages; the files are not affected");
    const std::lock_guard lock{mutex_};
    status_.left_out += count;
}

Relay::Status Relay::status() const {
    const std::lock_guard lock{mutex_};
    return status_;
}

}  // namespace beambroker
