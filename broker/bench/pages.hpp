#pragma once

#include <atomic>
#include <list>
#include <string>

#include "core/periodic.hpp"

namespace beambroker::bench {

/// Asks the daemon for what open web pages would, at their pace. Each looks at another part of the frame, so that they
/// share nothing but its decoding.
class Pages {
public:
    Pages(const std::string& url, size_t count, uint32_t width, uint32_t height);

    uint64_t frames_shown() const { return frames_shown_; }
    uint64_t failures() const { return failures_; }

private:
    std::atomic<uint64_t> frames_shown_ = 0;
    std::atomic<uint64_t> failures_ = 0;
    std::list<Periodic> pollers_;
};

}  // namespace beambroker::bench
