#include "input/stream/ingest.hpp"

#include <algorithm>

#include "core/log.hpp"
#include "core/task_thread.hpp"
#include "core/text.hpp"
#include "input/negative_pixels.hpp"
#include "input/stream/intake.hpp"
#include "input/stream/link.hpp"
#include "input/stream/message.hpp"
#include "input/stream/relay.hpp"
#include "input/stream/sls_joiner.hpp"

namespace beambroker {
namespace {

constexpr std::chrono::milliseconds poll_interval{100};
/// A detector that goes on sending cannot keep the daemon from stopping for longer than this.
constexpr std::chrono::seconds drain_limit{1};
/// ZeroMQ's own queue counts messages, not bytes, so it is as short as keeps the link busy; the ByteBudget does the
/// buffering.
constexpr int socket_queue_messages = 2;

bool is_start_or_end(const Message& message) {
    return std::holds_alternative<SeriesHeader>(message) || std::holds_alternative<End>(message) ||
           std::holds_alternative<CameraStart>(message) || std::holds_alternative<CameraEnd>(message);
}

/// For what reading made of a message beside it: texts, and pixels that were compressed anew.
void charge_for_copies(Message& read, ByteBudget& budget) {
    if (auto* frame = std::get_if<Frame>(&read)) {
        SharedBytes& first = frame->message.parts.front();
        first = budget.charge_more(first, frame->footprint() - frame->message.size() - Frame::bookkeeping_bytes);
    } else if (auto* numbered = std::get_if<CameraFrame>(&read)) {
        // The compressed pixels outlive the message. The header is there twice more: as text, and in a new message.
        for (EncodedImage& image : numbered->frame.images) {
            image.chunk = budget.charge(
                image.chunk, image.chunk.size() + 2 * numbered->frame.text_bytes() + Frame::bookkeeping_bytes);
        }
    }
}

}  // namespace

struct Ingest::Connection {
    Connection(zmq::context_t& context, const std::string& endpoint, Link::Options options)
        : number{options.index}, link{context, endpoint, std::move(options)} {}

    size_t number;
    Link link;
    MarkWatch marks;
    std::atomic<bool> stalled = false;
    std::atomic<bool> away = false;
};

Ingest::Ingest(const InputSettings& settings, Intake& intake, Relay* relay, sls::Joiner* joiner)
    : intake_{intake},
      relay_{relay},
      joiner_{joiner},
      protocol_{settings.protocol},
      max_message_bytes_{settings.max_message_bytes} {
    const int count = static_cast<int>(settings.endpoints.size()) * settings.connections;
    context_ = std::make_unique<zmq::context_t>(std::min(count, Link::most_io_threads), 4 * count + 16);
    zmq_ctx_set(context_->handle(), ZMQ_THREAD_NAME_PREFIX, context_number);
    const bool subscribe = settings.socket == InputSocket::sub;
    const char* kind = subscribe ? "PUB" : "PUSH";
    for (const std::string& endpoint : settings.endpoints) {
        const std::string alarm = fmt::format(
            "{} was cut off: it is not a ZeroMQ {} socket, or it announced a message that no memory can be found for",
            endpoint, kind);
        const std::string notice = fmt::format(
            "a sender has left {}; if it did not mean to, it was cut off because it is not a ZeroMQ {} socket",
            endpoint, kind);
        for (int i = 0; i < settings.connections; ++i) {
            connections_.push_back(std::make_unique<Connection>(
                *context_, endpoint,
                Link::Options{connections_.size(), socket_queue_messages,
                              [this, alarm] { intake_.problems().warn("cut off", alarm); }, subscribe, settings.bind,
                              [this, notice] { intake_.problems().warn("sender left", notice); }}));
        }
    }
    reading_ = running_ = connections_.size();
    for (const auto& connection : connections_) {
        threads_.push_back(start_thread(fmt::format("ingest-{}", threads_.size()), [this, &connection] {
            run(*connection);
            if (--reading_ == 0 && joiner_ != nullptr) joiner_->flush();
            --running_;
        }));
    }
}

Ingest::~Ingest() {
    request_stop();
}

bool Ingest::may_read(Connection& connection) {
    if (intake_.wait_for_room({}) || (joiner_ != nullptr && joiner_->waits_for(connection.number))) {
        connection.stalled = false;
        return true;
    }
    connection.stalled = connection.link.has_message();
    return intake_.wait_for_room(joiner_ != nullptr ? poll_interval / 20 : poll_interval);
}

void Ingest::run(Connection& connection) {
    for (Clock::duration draining{}; draining < drain_limit;) {
        if (!may_read(connection)) continue;
        const bool stopping = stopping_;
        const auto began = Clock::now();
        try {
            if (!read_next(connection) && stopping) return;
        } catch (const std::exception& error) {
            intake_.problems().warn("ingest", fmt::format("{}: {}", connection.link.endpoint(), error.what()));
        }
        if (stopping) draining += Clock::now() - began;
    }
}

bool Ingest::read_next(Connection& connection) {
    if (connection.away) {
        std::this_thread::sleep_for(poll_interval / 10);
        if (leaving_ || stopping_) return false;
        connection.link.attach();
        connection.away = false;
    }
    const std::optional<RawMessage> message = connection.link.receive(poll_interval);
    if (message) {
        joiner_ != nullptr ? joiner_->take(connection.number, *message, Clock::now()) : deliver(*message, connection);
        return true;
    }
    if (joiner_ != nullptr) joiner_->note_quiet(connection.number, Clock::now());
    if (leaving_) connection.away = connection.link.leave_if_quiet();
    return false;
}

void Ingest::deliver(const RawMessage& received, Connection& connection) {
    if (received.size() > max_message_bytes_) {
        intake_.problems().warn("large message", fmt::format("a message of {} is larger than input.max_message_MB; it "
                                                             "is kept, but a frame of that size is not analysed",
                                                             format_bytes(static_cast<double>(received.size()))));
    }
    // The first part pays for all: whoever keeps any of a message keeps the whole.
    RawMessage message = received;
    message.parts.front() = intake_.budget().charge(message.parts.front(), message.size() + Frame::bookkeeping_bytes);
    std::optional<Message> read;
    try {
        read = read_message(message, protocol_);
    } catch (const std::exception& error) {
        intake_.add_stray(message, error.what());
    }
    if (relay_ != nullptr) relay_->pass(received, read && is_start_or_end(*read));
    if (!read) return;
    charge_for_copies(*read, intake_.budget());
    if (is_start_or_end(*read)) connection.marks.reset();
    if (auto* frame = std::get_if<Frame>(&*read)) connection.marks.examine(*frame, Clock::now());
    if (auto* numbered = std::get_if<CameraFrame>(&*read)) connection.marks.examine(numbered->frame, Clock::now());
    intake_.take(std::move(*read), message, connection.number);
}

bool Ingest::away() const {
    return std::ranges::all_of(connections_, [](const auto& connection) { return connection->away.load(); });
}

bool Ingest::stalled() const {
    return std::ranges::any_of(connections_, [](const auto& connection) { return connection->stalled.load(); });
}

std::vector<Ingest::LinkState> Ingest::links() const {
    std::vector<LinkState> all;
    all.reserve(connections_.size());
    for (const auto& connection : connections_)
        all.push_back({connection->link.endpoint(), connection->link.connected()});
    return all;
}

}  // namespace beambroker
