#pragma once

#include "core/file.hpp"
#include "core/task_thread.hpp"

namespace beambroker {

/// Has the disk begin on files as they grow.
class WriteBack {
public:
    /// Tells of a file that has grown from `before` to `now` bytes. It never waits.
    void operator()(const Path& path, uint64_t before, uint64_t now);

private:
    static constexpr size_t most_waiting = 16;

    TaskThread thread_{"write-back", most_waiting};
};

}  // namespace beambroker
