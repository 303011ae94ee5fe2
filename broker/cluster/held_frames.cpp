#include "broker/cluster/held_frames.hpp"

#include <algorithm>

#include "broker/sequencer/tracker.hpp"
#include "core/error.hpp"
#include "input/stream/camera_writer.hpp"

namespace beambroker::ranks {
namespace {

/// Does to the pixels what the tracker did to their proxy.
HeldFrames::Placed place(Frame frame, const Placement& placement, bool from_camera) {
    frame.series = placement.series;
    frame.id = placement.id;
    std::string error;
    try {
        for (auto at = frame.images.begin(); const std::string& channel : placement.channels) {
            const auto found = std::ranges::find(at, frame.images.end(), channel, &EncodedImage::channel);
            if (found == frame.images.end()) fail("it lacks a channel");
            std::iter_swap(at, found);
            encode_as(*at++, placement.encoding);
        }
        frame.images.resize(placement.channels.size());
        if (from_camera) frame.message = camera::compressed_message(frame);
    } catch (const std::runtime_error& fault) {
        error = fault.what();
    }
    return {std::make_shared<const Frame>(std::move(frame)), error};
}

}  // namespace

uint64_t HeldFrames::hold(Frame frame, bool from_camera) {
    Held held{{std::make_shared<const Frame>(std::move(frame))}, from_camera};
    const std::lock_guard lock{mutex_};
    held_.emplace(++tickets_, std::move(held));
    return tickets_;
}

RawMessage HeldFrames::message(uint64_t ticket) const {
    const std::lock_guard lock{mutex_};
    return held_.at(ticket).placed.frame->message;
}

void HeldFrames::release(uint64_t ticket) {
    const std::lock_guard lock{mutex_};
    held_.erase(ticket);
}

HeldFrames::Placed HeldFrames::use(const Placement& placement, Use use) {
    const std::lock_guard lock{mutex_};
    Held& held = held_.at(placement.ticket);
    if (!std::exchange(held.is_placed, true)) held.placed = place(*held.placed.frame, placement, held.from_camera);
    held.written = held.written || use != Use::analyse;
    held.analysed = held.analysed || use != Use::write;
    Placed placed = held.placed;
    if (held.written && held.analysed) held_.erase(placement.ticket);
    return placed;
}

std::vector<RawMessage> HeldFrames::take_unsaved() {
    std::vector<RawMessage> messages;
    const std::lock_guard lock{mutex_};
    for (auto& [ticket, held] : held_) {
        const RawMessage& message = held.placed.frame->message;
        if (!held.written && !std::exchange(held.rescued, true) && message.size() > 0) messages.push_back(message);
    }
    return messages;
}

}  // namespace beambroker::ranks
