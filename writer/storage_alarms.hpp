#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "config/settings.hpp"
#include "core/problems.hpp"
#include "core/task_thread.hpp"
#include "writer/series_paths.hpp"

namespace beambroker {

/// Watches the data directory's free space, and the series in it that await `recover`. Its own threads do the looking,
/// since that can stall as a write can.
class StorageAlarms {
public:
    StorageAlarms(Path directory, const WriterSettings& settings, const std::atomic<uint64_t>& bytes_written,
                  Problems& problems);

    /// Looks through the directory for what a crash left behind. It does not wait.
    void find_unfinished();
    void note_unfinished(const SeriesPaths& paths);

    std::optional<uint64_t> free_bytes() const;
    /// Their masters.
    std::vector<std::string> unfinished() const;

private:
    void check_space();
    void check_unfinished();

    const Path directory_;
    const double low_space_bytes_;
    const std::atomic<uint64_t>& bytes_written_;
    Problems& problems_;
    uint64_t bytes_at_last_check_ = 0;
    Clock::time_point last_check_ = Clock::now();

    mutable std::mutex mutex_;
    std::optional<uint64_t> free_bytes_;
    std::vector<SeriesPaths> unfinished_;

    Periodic checker_;
    std::jthread finder_;
};

}  // namespace beambroker
