#include "app/bench/feed.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "input/stream/sockets.hpp"
#include "input/stream/v2_writer.hpp"

namespace beambroker::bench {
namespace {

// Numbers that take all eight bytes, which any other can then overwrite.
constexpr uint64_t series_placeholder = 0xA1A2A3A4A5A6A7A8;
constexpr uint64_t frame_placeholder = 0xB1B2B3B4B5B6B7B8;

size_t place_of(uint64_t placeholder, const Bytes& message) {
    Bytes pattern;
    append_big_endian(pattern, placeholder);
    return text_of(message).find(text_of(pattern));
}

void overwrite(Bytes& message, size_t at, uint64_t number) {
    for (size_t i = 0; i < sizeof number; ++i) message.at(at + i) = static_cast<uint8_t>(number >> (56 - 8 * i));
}

}  // namespace

Feed::Feed(const FrameSet& frames, size_t connections)
    : header_{frames.header}, context_{static_cast<int>(connections)} {
    header_.key = {series_placeholder, "bench"};
    // Enough that no connection runs dry while this thread is being woken.
    const auto wanted = std::clamp<size_t>(static_cast<size_t>(30e6 / frames.mean_bytes()), 4 * connections, 256);
    while (slots_.size() < wanted) {
        for (Frame frame : frames.frames) {
            frame.id = frame_placeholder;
            frame.start_time_s = 0;
            cbor::Writer out;
            v2::write_frame(out, header_, frame);
            const size_t series_id_at = place_of(series_placeholder, out.view());
            const size_t frame_id_at = place_of(frame_placeholder, out.view());
            slots_.push_back({this, out.take(), series_id_at, frame_id_at});
        }
    }
    zmq_ctx_set(context_.handle(), ZMQ_THREAD_NAME_PREFIX, sender_context);
    for (size_t i = 0; i < connections; ++i) {
        zmq::socket_t& socket = sockets_.emplace_back(context_, zmq::socket_type::push);
        socket.set(zmq::sockopt::affinity, uint64_t{1} << i);
        socket.set(zmq::sockopt::linger, 0);
        socket.set(zmq::sockopt::sndtimeo, static_cast<int>(std::chrono::milliseconds{progress_limit}.count()));
        endpoints_.push_back(bind_socket(socket, "tcp://127.0.0.1:*", "the benchmark's sender"));
    }
}

void Feed::send(size_t connection, zmq::message_t message) {
    if (!sockets_[connection].send(message, zmq::send_flags::none)) fail("nothing takes the frames");
}

void Feed::send_start(uint64_t series_id, uint64_t frames) {
    header_.key.id = series_id;
    header_.frame_count = frames;
    cbor::Writer out;
    v2::write_start(out, header_, v2::Arrays::all);
    send(0, to_message(out.take()));
}

void Feed::send_end() {
    cbor::Writer out;
    v2::write_end(out, header_.key);
    send(0, to_message(out.take()));
}

void Feed::wait_until_back(std::unique_lock<std::mutex>& lock, const Slot& slot) {
    if (!given_back_.wait_for(lock, progress_limit, [&] { return !slot.lent_as; })) fail("nothing takes the frames");
}

void Feed::give_back(void* /*data*/, void* lent) {
    Slot& slot = *static_cast<Slot*>(lent);
    const auto now = Clock::now();
    const std::lock_guard lock{slot.feed->mutex_};
    if (slot.lent_as) slot.feed->departures_[*slot.lent_as] = now;
    slot.lent_as.reset();
    slot.feed->given_back_.notify_one();
}

void Feed::send_frames(uint64_t series_id, uint64_t frames, const std::function<void(uint64_t)>& wait_for_turn) {
    std::unique_lock lock{mutex_};
    for (const Slot& slot : slots_) wait_until_back(lock, slot);
    departures_.assign(frames, {});
    lock.unlock();
    for (uint64_t id = 0; id < frames; ++id) {
        wait_for_turn(id);
        Slot& slot = slots_[id % slots_.size()];
        lock.lock();
        wait_until_back(lock, slot);
        slot.lent_as = id;
        overwrite(slot.message, slot.series_id_at, series_id);
        overwrite(slot.message, slot.frame_id_at, id);
        lock.unlock();
        send(id % sockets_.size(), {slot.message.data(), slot.message.size(), give_back, &slot});
    }
}

std::vector<Clock::time_point> Feed::departures() {
    std::unique_lock lock{mutex_};
    for (const Slot& slot : slots_) wait_until_back(lock, slot);
    return departures_;
}

}  // namespace beambroker::bench
