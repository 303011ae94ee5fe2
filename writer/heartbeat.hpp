#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/file.hpp"
#include "core/task_thread.hpp"

namespace beambroker {

/// Touches files every second. That shows other hosts that their writer lives, whatever the file system does with
/// locks.
class Heartbeat {
public:
    /// Its file is touched for as long as it is held.
    using Beat = std::shared_ptr<const Path>;

    Heartbeat();
    Beat add(const Path& path);

    /// Waits some seconds for any of the files to be touched, and gives that one.
    static std::optional<Path> listen_to(const std::vector<Path>& paths);

private:
    void touch_all();

    std::mutex mutex_;
    std::vector<std::weak_ptr<const Path>> beats_;
    Periodic thread_;
};

}  // namespace beambroker
