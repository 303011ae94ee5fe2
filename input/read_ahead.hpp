#pragma once

#include <deque>
#include <future>

#include "core/task_thread.hpp"
#include "input/frame_source.hpp"

namespace beambroker {

/// Gives a source's frames in order, which it locates on one thread and fetches on several. One thread uses it.
class ReadAhead : NonCopyable {
public:
    ReadAhead(FrameSource& source, size_t most_bytes, size_t most_threads, ChunkMemory memory = {});
    ~ReadAhead();

    /// As `read_or_flag`. Gives nothing if that frame is not read within `limit`.
    std::optional<Frame> next(std::chrono::milliseconds limit);

private:
    struct Located {
        FrameFetch fetch;
        std::shared_ptr<std::promise<Frame>> frame;
    };

    void ask_for(uint64_t id);
    void fetch_all();

    FrameSource& source_;
    const ChunkMemory memory_;
    uint64_t asked_ = 0;
    std::atomic<bool> stopping_ = false;
    std::deque<std::future<Frame>> frames_;
    BoundedQueue<Located> located_{bounded_elsewhere};
    std::vector<std::jthread> threads_;
    TaskThread locator_{"locate", bounded_elsewhere};
};

}  // namespace beambroker
