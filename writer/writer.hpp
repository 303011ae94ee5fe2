#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "config/settings.hpp"
#include "core/problems.hpp"
#include "core/task_thread.hpp"
#include "writer/aside_file.hpp"

namespace beambroker {

/// The threads that write, which all series share. Frames that wait in a lane are paid for out of the ByteBudget.
class Writer {
public:
    /// Throws unless the data directory can be made and written to.
    Writer(const WriterSettings& settings, Problems& problems);

    /// Saves a message that belongs to no series in a recovery file. It never waits.
    void keep_stray(const SharedBytes& message, const std::string& reason);

    const Path& directory() const { return directory_; }
    uint64_t frames_per_file() const { return frames_per_file_; }
    QueueFill lane_fill() const;
    QueueFill results_fill() const { return results_thread_.fill(); }
    uint64_t frames_written() const { return frames_written_; }
    uint64_t bytes_written() const { return bytes_written_; }

private:
    friend class SeriesWriter;

    void write_stray(ByteSpan message, const std::string& reason);
    /// Tells of a file that has grown from `before` to `now` bytes. It never waits.
    void write_back(const Path& path, uint64_t before, uint64_t now);

    Path directory_;
    uint64_t frames_per_file_;
    Problems& problems_;
    std::atomic<uint64_t> frames_written_ = 0;
    std::atomic<uint64_t> bytes_written_ = 0;
    std::atomic<size_t> series_count_ = 0;
    std::optional<AsideFile> recovery_file_;  // the first lane's

    TaskThread write_back_thread_;
    TaskThread naming_thread_{"write-names", bounded_elsewhere};  // one, so that series get names in their order
    TaskThread results_thread_;
    std::vector<std::unique_ptr<TaskThread>> lanes_;
};

}  // namespace beambroker
