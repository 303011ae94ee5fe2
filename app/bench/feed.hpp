#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include <zmq.hpp>

#include "app/bench/workload.hpp"

namespace beambroker::bench {

/// How long anything may make no progress before its measurement is given up.
constexpr std::chrono::seconds progress_limit{60};

/// A detector that costs next to nothing: its messages are encoded once, numbered in place, and lent to ZeroMQ. Frame
/// i of a series is frame i of the set, counted round and round.
class Feed {
public:
    /// Each connection has a port and an I/O thread of its own, since ZeroMQ may give two on one port the same thread.
    Feed(const FrameSet& frames, size_t connections);

    const std::vector<std::string>& endpoints() const { return endpoints_; }
    void send_start(uint64_t series_id, uint64_t frames);
    void send_end();
    /// The connections take the frames in turn. `wait_for_turn(i)` is called before frame i leaves.
    void send_frames(uint64_t series_id, uint64_t frames, const std::function<void(uint64_t)>& wait_for_turn);
    /// For each of the frames last sent, when its last byte was given to the network.
    std::vector<Clock::time_point> departures();

private:
    struct Slot {
        Feed* feed;
        Bytes message;
        size_t series_id_at;
        size_t frame_id_at;
        std::optional<uint64_t> lent_as;
    };

    static void give_back(void* data, void* lent);
    void wait_until_back(std::unique_lock<std::mutex>& lock, const Slot& slot);
    void send(size_t connection, zmq::message_t message);

    SeriesHeader header_;
    std::mutex mutex_;
    std::condition_variable given_back_;
    std::vector<Slot> slots_;
    std::vector<Clock::time_point> departures_;
    zmq::context_t context_;  // it ends, and gives back the slots, before they go
    std::vector<zmq::socket_t> sockets_;
    std::vector<std::string> endpoints_;
};

}  // namespace beambroker::bench
