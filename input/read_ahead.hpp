#pragma once

#include <deque>
#include <future>

#include "core/task_thread.hpp"
#include "input/frame_source.hpp"

namespace beambroker {

/// Gives a source's frames in order, which it reads on several threads if the source allows that. One thread uses it.
class ReadAhead : NonCopyable {
public:
    ReadAhead(FrameSource& source, size_t most_bytes, size_t most_threads);
    ~ReadAhead() { stopping_ = true; }

    /// As `read_or_flag`. Gives nothing if that frame is not read within `limit`.
    std::optional<Frame> next(std::chrono::milliseconds limit);

private:
    FrameSource& source_;
    uint64_t asked_ = 0;
    std::atomic<bool> stopping_ = false;
    std::deque<std::future<Frame>> frames_;
    std::deque<TaskThread> threads_;
};

}  // namespace beambroker
