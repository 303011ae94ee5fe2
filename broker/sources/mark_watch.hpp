#pragma once

#include <optional>

#include "core/frame.hpp"
#include "core/time.hpp"

namespace beambroker {

/// Finds out whether one connection's sender marks gaps with negative values. Decoding a frame takes too long to do it
/// for each, so only the first is looked at, and again the first of another series or after a pause.
class MarkWatch {
public:
    /// Sets the frame's `negative_marks`.
    void examine(Frame& frame, Clock::time_point now);
    /// For a message that is no frame.
    void reset() { series_.reset(); }

private:
    std::optional<SeriesKey> series_;
    Clock::time_point last_frame_;
    bool found_ = false;
};

}  // namespace beambroker
