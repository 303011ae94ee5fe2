#pragma once

#include <functional>
#include <string>

#include <zmq.hpp>

#include "core/non_copyable.hpp"
#include "input/frame_source.hpp"
#include "input/stream/dialect.hpp"
#include "input/stream/recording.hpp"

namespace beambroker {

/// Acts as a detector: it binds a PUSH socket. Unlike a detector, it waits for its consumer. Its destructor waits
/// until all that was sent has left, unless the sending was given up.
class Sender : NonCopyable {
public:
    explicit Sender(const std::string& endpoint, Dialect dialect = {});

    const std::string& endpoint() const { return endpoint_; }

    /// Told, several times a second, how many frames are done and whether the consumer is being waited for. It
    /// returns false to give up.
    using Progress = std::function<bool(uint64_t frames_done, bool waiting)>;

    /// Sends one series, at `rate_Hz` or, for 0, as fast as it is taken. A frame that cannot be read is logged and
    /// left out. Returns the number of frames sent.
    uint64_t send(FrameSource& source, uint64_t series_id, double rate_Hz, const Progress& progress);
    /// Sends the messages as they are, and counts each as a frame.
    uint64_t send(const Recording& recording, double rate_Hz, const Progress& progress);

private:
    zmq::context_t context_;
    zmq::socket_t push_{context_, zmq::socket_type::push};
    std::string endpoint_;
    Dialect dialect_;
};

/// Until the next frame is due. False if the sending was given up meanwhile.
bool wait_for_turn(Clock::time_point began, uint64_t done, double rate_Hz, const Sender::Progress& progress);

}  // namespace beambroker
