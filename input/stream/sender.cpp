#include "input/stream/sender.hpp"

#include <random>
#include <thread>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/photons.hpp"
#include "input/stream/sockets.hpp"

namespace beambroker {
namespace {

constexpr std::chrono::milliseconds stop_check_interval{200};
constexpr int given_up_linger_ms = 1000;

std::string new_unique_id() {
    std::random_device random;
    return fmt::format("{:08X}{:08X}{:08X}", random(), random(), random());
}

}  // namespace

bool wait_for_turn(Clock::time_point began, uint64_t done, double rate_Hz, const Sender::Progress& progress) {
    const auto due = began + from_seconds(rate_Hz > 0 ? static_cast<double>(done) / rate_Hz : 0);
    while (progress(done, false)) {
        if (Clock::now() >= due) return true;
        std::this_thread::sleep_until(std::min(due, Clock::now() + stop_check_interval));
    }
    return false;
}

Sender::Sender(const std::string& endpoint, Dialect dialect) : dialect_{dialect} {
    push_.set(zmq::sockopt::sndhwm, 8);
    push_.set(zmq::sockopt::sndtimeo, static_cast<int>(stop_check_interval.count()));
    endpoint_ = bind_socket(push_, endpoint, "--endpoint");
}

uint64_t Sender::send(FrameSource& source, uint64_t series_id, double rate_Hz, const Progress& progress) {
    const bool converts = source.header().values == PixelValues::raw_words;
    if (lacks_calibration(source.header()))
        fail("raw words can be sent only with --protocol sls, and these cannot be converted, since {}",
             source.header().calibration.defect().value());
    SeriesHeader header = in_photons(source.header());
    header.key = {series_id, new_unique_id()};
    header.warnings.clear();
    dialect_.adapt(header);
    for (const std::string& warning : header.warnings) log::warning("{}", warning);
    uint64_t done = 0;
    uint64_t sent = 0;
    const auto keep_waiting = [&] { return progress(done, true); };

    bool going = send_message(push_, dialect_.start(header), keep_waiting);
    const auto began = Clock::now();
    for (; going && done < source.frame_count(); ++done) {
        Frame frame = source.read_or_flag(done);
        if (converts && frame.defect.empty())
            frame.images = {in_photons(frame.images.front(), frame.user_data_json, source.header().calibration)};
        going = wait_for_turn(began, done, rate_Hz, progress);
        if (!frame.remark.empty()) log::warning("frame {}: {}", done, frame.remark);
        if (!frame.defect.empty()) {
            log::error("frame {} is left out: {}", done, frame.defect);
        } else if (going) {
            going = send_message(push_, dialect_.image(header, frame), keep_waiting);
            sent += going ? 1 : 0;
        }
    }

    // A series that was given up still gets its end, as from a detector that is disarmed, but nobody is waited for.
    going = send_message(push_, dialect_.end(header), [&] { return going && keep_waiting(); }) && going;
    if (!going) push_.set(zmq::sockopt::linger, given_up_linger_ms);
    return sent;
}

uint64_t Sender::send(const Recording& recording, double rate_Hz, const Progress& progress) {
    uint64_t sent = 0;
    for (auto began = Clock::now(); sent < recording.size(); ++sent) {
        if ((sent > 0 && !wait_for_turn(began, sent, rate_Hz, progress)) ||
            !send_message(push_, recording.read(sent), [&] { return progress(sent, true); })) {
            push_.set(zmq::sockopt::linger, given_up_linger_ms);
            break;
        }
        if (sent == 0) began = Clock::now();
    }
    return sent;
}

}  // namespace beambroker
