#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <string>

#include "core/file.hpp"
#include "core/non_copyable.hpp"
#include "core/time.hpp"

namespace beambroker {

/// Knows what the writer's threads are asking of the disk, so that a stall can be named by a thread that is not in it.
class DiskWatch {
    struct Entry {
        const char* action;
        std::string path;
        Clock::time_point since;
    };

public:
    /// Lives for as long as the work takes.
    class Busy : NonCopyable {
    public:
        /// `action` is such as "writing".
        Busy(DiskWatch& watch, const char* action, const Path& path);
        ~Busy();

    private:
        DiskWatch& watch_;
        std::list<Entry>::iterator entry_;
    };

    /// "writing /data/x.h5 has taken 7 s", of the oldest work, if that has taken longer than `limit`.
    std::optional<std::string> stall(Clock::duration limit) const;

private:
    mutable std::mutex mutex_;
    std::list<Entry> entries_;  // the oldest first
};

}  // namespace beambroker
