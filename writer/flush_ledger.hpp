#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "writer/disk_watch.hpp"
#include "writer/series_paths.hpp"

namespace beambroker {

/// Which frames of a series the storage device holds: their chunks, their journal entries and the names of both files.
class FlushLedger {
public:
    struct Batch {
        std::vector<uint64_t> frames;
        uint64_t vetoed = 0;  ///< of those frames; all that is flushed of them is the entry that says so
    };
    /// After `stop`, only `finish` calls them.
    struct Listener {
        std::function<void(const Batch&)> flushed;
        std::function<void(const std::string& error)> failed;
    };

    FlushLedger(DiskWatch& watch, Listener listener) : watch_{watch}, listener_{std::move(listener)} {}

    // These four never wait for the disk.
    void note_written(const SeriesPaths& paths, uint64_t file, uint64_t frame_id, bool vetoed);
    /// Sealing has flushed the file and its journal.
    void note_sealed(uint64_t file);
    /// Once a flush has failed, the system may have dropped any page of that file, and would not say so again.
    void note_failed(uint64_t file);
    bool has_failed(uint64_t file) const;

    /// Flushes what has been written by now.
    void flush();
    /// Waits for a flush that is under way, and has no other begin.
    void stop();
    /// After `stop`, and after the files were sealed: flushes what is left.
    void finish(const std::vector<bool>& file_sealed);

private:
    struct Unflushed : Batch {
        bool sealed = false;
    };

    void flush_unflushed();
    bool try_sync(const Path& path);

    DiskWatch& watch_;
    const Listener listener_;
    std::mutex flushing_mutex_;
    bool stopped_ = false;
    std::set<uint64_t> named_;  // open files whose names are flushed

    mutable std::mutex mutex_;
    std::optional<SeriesPaths> paths_;
    std::map<uint64_t, Unflushed> unflushed_;
    std::set<uint64_t> failed_;
};

}  // namespace beambroker
