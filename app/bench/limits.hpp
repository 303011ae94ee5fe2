#pragma once

#include "app/bench/timing.hpp"
#include "app/bench/workload.hpp"
#include "core/file.hpp"

/// What the machine can do with the same bytes and none of the daemon.
namespace beambroker::bench {

/// A thread for each connection, which receives messages and drops them.
Timing time_bare_loop(const FrameSet& frames, size_t connections, double seconds);

/// Threads that each append frames to a file of their own, and wait until the disk holds them.
Timing time_plain_writes(const FrameSet& frames, const Path& directory, size_t threads, uint64_t count);

}  // namespace beambroker::bench
