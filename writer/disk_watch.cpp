#include "writer/disk_watch.hpp"

#include <cmath>

#include <fmt/core.h>

namespace beambroker {

DiskWatch::Busy::Busy(DiskWatch& watch, const char* action, const Path& path) : watch_{watch} {
    std::list<Entry> fresh{{action, path, Clock::now()}};
    entry_ = fresh.begin();
    const std::lock_guard lock{watch_.mutex_};
    watch_.entries_.splice(watch_.entries_.end(), fresh);
}

DiskWatch::Busy::~Busy() {
    const std::lock_guard lock{watch_.mutex_};
    watch_.entries_.erase(entry_);
}

std::optional<std::string> DiskWatch::stall(Clock::duration limit) const {
    const std::lock_guard lock{mutex_};
    if (entries_.empty() || Clock::now() - entries_.front().since < limit) return std::nullopt;
    const Entry& oldest = entries_.front();
    return fmt::format("{} {} has taken {} s", oldest.action, oldest.path, std::floor(seconds_since(oldest.since)));
}

}  // namespace beambroker
