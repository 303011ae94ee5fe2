#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <optional>
#include <string>

#include "core/task_thread.hpp"

namespace beambroker::bench {

/// Asks the daemon for what open web pages would, at their pace. Each looks at another part of the frame, so that they
/// share nothing but its decoding.
class Pages {
public:
    Pages(const std::string& url, size_t count, uint32_t width, uint32_t height);

    uint64_t frames_shown() const { return frames_shown_; }
    /// The latest request that failed, and why.
    std::optional<std::string> failure() const;

private:
    std::atomic<uint64_t> frames_shown_ = 0;
    mutable std::mutex mutex_;
    std::optional<std::string> failure_;
    std::list<Periodic> pollers_;
};

}  // namespace beambroker::bench
