#include "broker/stream/sender.hpp"

#include <random>
#include <thread>

#include "broker/stream/sockets.hpp"
#include "broker/stream/v2_writer.hpp"
#include "core/log.hpp"

namespace beambroker {
namespace {

constexpr std::chrono::milliseconds patience{200};

std::string new_unique_id() {
    std::random_device random;
    return fmt::format("{:08X}{:08X}{:08X}", random(), random(), random());
}

}  // namespace

struct Sender::Socket {
    zmq::context_t context;
    zmq::socket_t push{context, zmq::socket_type::push};

    /// False if `keep_waiting` gave up.
    bool send(Bytes bytes, const std::function<bool()>& keep_waiting) {
        zmq::message_t message = to_message(std::move(bytes));
        while (!push.send(message, zmq::send_flags::none)) {
            if (!keep_waiting()) return false;
        }
        return true;
    }
};

Sender::Sender(const std::string& endpoint) : socket_{std::make_unique<Socket>()} {
    socket_->push.set(zmq::sockopt::sndhwm, 8);
    socket_->push.set(zmq::sockopt::sndtimeo, static_cast<int>(patience.count()));
    endpoint_ = bind_socket(socket_->push, endpoint, "--endpoint");
}

Sender::~Sender() = default;

uint64_t Sender::send(FrameSource& source, uint64_t series_id, double rate_Hz, const Progress& progress) {
    SeriesHeader header = source.header();
    header.key = {series_id, new_unique_id()};
    uint64_t done = 0;
    uint64_t sent = 0;
    const auto keep_waiting = [&] { return progress(done, true); };

    cbor::Writer out;
    v2::write_start(out, header, v2::Arrays::all);
    bool going = socket_->send(out.take(), keep_waiting);
    const auto began = Clock::now();
    for (; going && done < source.frame_count(); ++done) {
        const Frame frame = source.read_or_flag(done);
        const auto due = began + from_seconds(rate_Hz > 0 ? static_cast<double>(done) / rate_Hz : 0);
        while ((going = progress(done, false)) && Clock::now() < due) {
            std::this_thread::sleep_until(std::min(due, Clock::now() + patience));
        }
        if (!frame.remark.empty()) log::warning("frame {}: {}", done, frame.remark);
        if (!frame.defect.empty()) {
            log::error("frame {} is left out: {}", done, frame.defect);
        } else if (going) {
            v2::write_frame(out, header, frame);
            going = socket_->send(out.take(), keep_waiting);
            sent += going ? 1 : 0;
        }
    }

    // A series that was given up still gets its end, as from a detector that is disarmed, but nobody is waited for.
    v2::write_end(out, header.key);
    going = socket_->send(out.take(), [&] { return going && keep_waiting(); }) && going;
    if (!going) socket_->push.set(zmq::sockopt::linger, 1000);
    return sent;
}

}  // namespace beambroker
