#pragma once

#include "broker/bench/timing.hpp"
#include "broker/bench/workload.hpp"
#include "core/file.hpp"

/// What the machine can do with the same bytes and none of the daemon.
namespace beambroker::bench {

/// A new directory inside `parent`, which goes again with all that it holds.
class Scratch {
public:
    explicit Scratch(const Path& parent);
    ~Scratch();
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;

    const Path& path() const { return path_; }
    void clear() const;

private:
    Path path_;
};

/// A thread for each connection, which receives messages and drops them.
Timing time_bare_loop(const FrameSet& frames, size_t connections, double seconds);

/// Threads that each append frames to a file of their own, and wait until the disk holds them.
Timing time_plain_writes(const FrameSet& frames, const Path& directory, size_t threads, uint64_t count);

}  // namespace beambroker::bench
