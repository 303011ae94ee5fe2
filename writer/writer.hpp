#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "config/settings.hpp"
#include "core/non_copyable.hpp"
#include "core/problems.hpp"
#include "core/task_thread.hpp"
#include "writer/aside_file.hpp"
#include "writer/disk_watch.hpp"
#include "writer/flush_ledger.hpp"
#include "writer/heartbeat.hpp"
#include "writer/storage_alarms.hpp"
#include "writer/write_back.hpp"

namespace beambroker {

class OtherParts;

/// The data directory, as an absolute path. Throws unless it can be made and written to.
Path make_data_directory(const WriterSettings& settings);

/// The threads that write, which all series share. Frames that wait in a lane are paid for out of the ByteBudget.
/// None of its functions waits for the disk.
class Writer : NonCopyable {
public:
    /// Throws unless the data directory can be made and written to. Only rank 0 of several has `other_parts`.
    Writer(const WriterSettings& settings, Problems& problems, OtherParts* other_parts = nullptr);
    ~Writer();

    /// Saves a message that belongs to no series in a recovery file.
    void keep_stray(const RawMessage& message, const std::string& reason, bool alarm = true);
    /// Adds a message to the extra file of a series whose other files are closed.
    void keep_late(const SeriesPaths& paths, const RawMessage& message, const std::string& kind);
    /// Raises or clears the alarm for a stalled disk. To be called many times a second.
    void check_for_stall();

    const Path& directory() const { return directory_; }
    OtherParts* other_parts() const { return other_parts_; }
    DiskWatch& watch() { return watch_; }
    StorageAlarms& alarms() { return alarms_; }
    QueueFill lane_fill() const;
    uint64_t frames_written() const { return frames_written_; }
    uint64_t bytes_written() const { return bytes_written_; }

private:
    friend class PartFiles;
    friend class SeriesWriter;

    void write_stray(const RawMessage& message, const std::string& reason, bool alarm);
    void flush_regularly(const std::shared_ptr<FlushLedger>& ledger);
    /// For a file of messages, which has no ledger.
    void flush_soon(const Path& path);
    void flush();

    Path directory_;
    Problems& problems_;
    OtherParts* other_parts_;
    std::atomic<uint64_t> frames_written_ = 0;
    std::atomic<uint64_t> bytes_written_ = 0;
    std::atomic<size_t> series_count_ = 0;
    std::optional<AsideFile> recovery_file_;  // the first lane's
    DiskWatch watch_;
    StorageAlarms alarms_;
    Heartbeat heartbeat_;

    std::mutex flush_mutex_;
    std::vector<std::weak_ptr<FlushLedger>> ledgers_;
    std::set<Path> unflushed_files_;

    Periodic flush_thread_;
    WriteBack write_back_;
    TaskThread mask_thread_{"write-masks", bounded_elsewhere};
    TaskThread naming_thread_{"write-names", bounded_elsewhere};  // one, so that series get names in their order
    std::vector<std::unique_ptr<TaskThread>> lanes_;
};

}  // namespace beambroker
