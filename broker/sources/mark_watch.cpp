#include "broker/sources/mark_watch.hpp"

#include <utility>

#include "broker/sources/negative_pixels.hpp"

namespace beambroker {

void MarkWatch::examine(Frame& frame, Clock::time_point now) {
    if (frame.images.empty() || !frame.defect.empty() || !is_signed(frame.images.front().type)) return;
    constexpr std::chrono::seconds pause{1};
    if (now - std::exchange(last_frame_, now) > pause || series_ != frame.series) {
        try {
            found_ = has_negative_marks(frame.images.front());
        } catch (const std::runtime_error&) {
            return reset();  // the analysis says what is wrong with it
        }
        series_ = frame.series;
        last_frame_ = Clock::now();
    }
    frame.negative_marks = found_;
}

}  // namespace beambroker
