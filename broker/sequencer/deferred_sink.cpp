#include "broker/sequencer/deferred_sink.hpp"

namespace beambroker {

void DeferredSink::open(uint32_t width, uint32_t height) {
    if (sink_ || !failure_.empty()) return;
    header_.width = width;
    header_.height = height;
    try {
        sink_ = open_(std::make_shared<const SeriesHeader>(header_));
    } catch (const std::exception& error) {
        failure_ = std::string{"its series could not be set up: "} + error.what();
    }
}

void DeferredSink::accept(const FramePtr& frame) {
    if (!sink_ && (header_.from_camera || is_float(frame->images.front().type)))
        header_.pixel_type = frame->images.front().type;
    open(frame->images.front().width, frame->images.front().height);
    if (sink_) {
        sink_->accept(frame);
    } else {
        stray_(*frame, failure_);
    }
}

void DeferredSink::refuse(const Frame& frame, Refusal refusal, const std::string& reason) {
    if (sink_) {
        sink_->refuse(frame, refusal, reason);
    } else {
        stray_(frame, reason);
    }
}

void DeferredSink::close(Tally tally) {
    if (!sink_) {
        header_.warnings.emplace_back("neither its start nor any frame gave the image size; 1 x 1 is recorded");
        open(1, 1);
        tally.arrived = {};  // with no size there can be no rows
    }
    if (sink_) sink_->close(std::move(tally));
}

}  // namespace beambroker
