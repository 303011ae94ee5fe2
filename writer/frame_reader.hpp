#pragma once

#include <optional>
#include <unordered_map>

#include "core/frame.hpp"
#include "writer/journal.hpp"
#include "writer/series_paths.hpp"
#include "writer/series_record.hpp"

namespace beambroker {

/// Reads frames back from the data files of a series that has not been closed, and so still has its journals.
/// It needs no lock against the lanes: a journal lists a chunk only once it is written, and chunks never move.
/// One thread at a time uses it.
class FrameReader {
public:
    FrameReader(SeriesRecord record, SeriesPaths paths);

    /// The frame with its first channel and no texts, or nothing if it has not been written. Throws if a file cannot be
    /// read.
    std::optional<Frame> read(uint64_t id);

private:
    /// The data file that was last asked for.
    struct Listing {
        uint64_t index = 0;
        Journal journal;
        std::unordered_map<uint64_t, size_t> places;  ///< in the journal, by frame id
        std::optional<File> data;
    };

    const JournalFrame* find(uint64_t id);

    SeriesRecord record_;
    SeriesPaths paths_;
    Listing listing_;
};

}  // namespace beambroker
