#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "core/non_copyable.hpp"
#include "writer/assemble.hpp"
#include "writer/part_files.hpp"

namespace beambroker {

struct FlushCount {
    uint64_t frames = 0;
    uint64_t below = 0;  ///< every frame with a lower id is flushed, or else the entry that says it was vetoed
};

/// The frames of one series, over all its parts. It gives each frame to the part of the rank that has it, has the
/// data files closed as they fill, and keeps the counts. Nothing here throws.
class FrameStore : NonCopyable {
public:
    /// Any thread may call these, and only the first may wait.
    struct Listener {
        std::function<SeriesPaths()> paths;
        std::function<void(FlushCount)> flushed;
        /// The file is whole, and is never written again. `rows` are its rows in the series.
        std::function<void(const Path&, Range rows)> file_closed;
        std::function<void(Part::Stake, const std::string& error)> failed;
    };

    FrameStore(Writer& writer, SeriesRecord record, Listener listener);
    ~FrameStore();

    // These two never wait.
    void write(const FramePtr& frame, bool vetoed);
    void keep(Part::Aside where, const RawMessage& message, const std::string& reason);

    /// After the last frame: waits for every part, and seals the data files with `rows` rows in all.
    StoredSeries store(uint64_t rows);

    uint64_t written() const { return written_; }
    FlushCount flushed() const;
    std::vector<Range> files_with_frames() const;

private:
    /// A data file that has parts, until it is closed.
    struct Filling {
        uint64_t frames = 0;
        std::set<size_t> ranks{0};  ///< rank 0's part stands in for every row that no other has
        size_t unsealed = 0;
    };

    Part::Listener listener_for(size_t rank);
    Part& part(size_t rank) { return rank == 0 ? own_ : *others_.at(rank - 1); }
    Part& part_with(const RawMessage& message) { return part(message.proxy ? message.proxy->rank : 0); }
    void note_written(size_t rank, uint64_t id, bool vetoed);
    void note_flushed(const FlushLedger::Batch& batch);
    void note_sealed(uint64_t file, bool whole);
    void join(uint64_t file, const StoredFormat& format);
    void announce_closed(const SeriesPaths& paths, uint64_t file, uint64_t rows);
    void report(const std::string& error, const std::string& flush_failure) const;

    Writer& writer_;
    const SeriesRecord record_;
    const Listener listener_;
    std::atomic<uint64_t> written_ = 0;
    std::atomic<uint64_t> vetoed_ = 0;

    std::mutex flushed_mutex_;  // held while a count is announced, so that counts only rise
    RangeSet flushed_;
    uint64_t flushed_vetoed_ = 0;

    mutable std::mutex mutex_;
    FlushCount flush_count_;
    StoredFormat format_;
    RangeSet with_frames_;
    RangeSet settled_;  // files that have been announced, or never will be
    std::map<uint64_t, Filling> filling_;
    bool closing_ = false;

    PartFiles own_;
    std::vector<std::unique_ptr<Part>> others_;
};

}  // namespace beambroker
