#include "input/stream/sls_sender.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "input/stream/sls_message.hpp"
#include "input/stream/sockets.hpp"

namespace beambroker::sls {
namespace {

constexpr int wait_step_ms = 200;

std::string endpoint_after(const std::string& first, size_t step) {
    if (step == 0 || first.ends_with(":*")) return first;
    const size_t colon = first.rfind(':');
    const std::optional<double> port =
        first.starts_with("tcp://") ? parse_number(first.substr(colon + 1)) : std::nullopt;
    return port ? fmt::format("{}:{}", first.substr(0, colon), *port + static_cast<double>(step))
                : fmt::format("{}-{}", first, step);
}

}  // namespace

ModuleSender::ModuleSender(const std::string& first_endpoint, size_t modules) {
    for (size_t module = 0; module < modules; ++module) {
        zmq::socket_t& socket = sockets_.emplace_back(context_, zmq::socket_type::xpub);
        socket.set(zmq::sockopt::xpub_nodrop, true);
        socket.set(zmq::sockopt::sndhwm, 8);
        socket.set(zmq::sockopt::sndtimeo, wait_step_ms);
        socket.set(zmq::sockopt::rcvtimeo, wait_step_ms);
        endpoints_.push_back(bind_socket(socket, endpoint_after(first_endpoint, module), "--endpoint"));
    }
}

bool ModuleSender::wait_for_subscribers(const Sender::Progress& progress) {
    while (subscribed_ < sockets_.size()) {
        if (zmq::message_t subscription; sockets_[subscribed_].recv(subscription)) {
            ++subscribed_;
        } else if (!progress(0, true)) {
            return false;
        }
    }
    return true;
}

uint64_t ModuleSender::send(FrameSource& source, double rate_Hz, const Sender::Progress& progress) {
    const SeriesHeader& header = source.header();
    const auto ticks = [](double seconds) {
        return static_cast<uint64_t>(std::llround(std::clamp(seconds, 0.0, 1e9) * 1e7));
    };
    uint64_t done = 0;
    uint64_t sent = 0;
    bool going = wait_for_subscribers(progress);
    const auto send_to = [&](size_t module, const PortMessage& message) {
        going = going && send_message(sockets_[module], write_message(message, module, sockets_.size()),
                                      [&] { return progress(done, true); });
    };
    for (const auto began = Clock::now(); going && done < source.frame_count(); ++done) {
        const Frame frame = source.read_or_flag(done);
        going = wait_for_turn(began, done, rate_Hz, progress);
        if (!frame.defect.empty()) {
            log::error("frame {} is left out: {}", done, frame.defect);
            continue;
        }
        const EncodedImage& image = frame.images.front();
        const SharedBytes words = SharedBytes::from(decode_chunk(image.chunk.view, image.format()));
        PortMessage message{
            .frame_number = next_number_ + done,
            .frame_index = done,
            .file_index = runs_,
            .progress_percent = 100.0 * static_cast<double>(done + 1) / static_cast<double>(source.announced_count()),
            .rows = jungfrau::module_height,
            .timestamp =
                ticks(frame.start_time_s.value_or(header.frame_time_s.value_or(0) * static_cast<double>(done))),
            .exposure = ticks(header.count_time_s.value_or(0)),
            .forced_gain = jungfrau::FrameNotes::in(frame.user_data_json).forced_gain,
            .mode = {.high_gain = header.calibration.high_gain}};
        for (size_t module = 0; module < sockets_.size(); ++module) {
            message.words = words.part(words.view.subspan(module * 2 * message.pixels(), 2 * message.pixels()));
            send_to(module, message);
        }
        sent += going ? 1 : 0;
    }
    for (size_t module = 0; module < sockets_.size(); ++module) send_to(module, {.ends_run = true});
    for (size_t module = 0; module < sockets_.size() && !going; ++module)
        sockets_[module].set(zmq::sockopt::linger, wait_step_ms);
    next_number_ += done;
    ++runs_;
    return sent;
}

}  // namespace beambroker::sls
