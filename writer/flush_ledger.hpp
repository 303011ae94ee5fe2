#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "core/range_set.hpp"
#include "writer/disk_watch.hpp"
#include "writer/series_paths.hpp"

namespace beambroker {

/// Which frames of a series the storage device holds: their chunks, their journal entries and the names of both files.
class FlushLedger {
public:
    struct Count {
        uint64_t frames = 0;
        uint64_t below = 0;  ///< every frame with a lower id is flushed, or else the entry that says it was vetoed
    };
    /// After `stop`, only `finish` calls them.
    struct Listener {
        std::function<void(Count)> flushed;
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
    Count count() const;

private:
    struct Unflushed {
        std::vector<uint64_t> frames;
        uint64_t vetoed = 0;  ///< of those frames
        bool sealed = false;
    };

    void flush_unflushed();
    bool try_sync(const Path& path);

    DiskWatch& watch_;
    const Listener listener_;
    std::mutex flushing_mutex_;
    bool stopped_ = false;
    RangeSet flushed_;
    uint64_t vetoed_ = 0;       // of those
    std::set<uint64_t> named_;  // open files whose names are flushed

    mutable std::mutex mutex_;
    std::optional<SeriesPaths> paths_;
    std::map<uint64_t, Unflushed> unflushed_;
    std::set<uint64_t> failed_;
    Count count_;
};

}  // namespace beambroker
