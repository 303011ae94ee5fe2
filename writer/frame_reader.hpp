#pragma once

#include <optional>
#include <unordered_map>

#include "core/frame.hpp"
#include "core/range_set.hpp"
#include "writer/journal.hpp"
#include "writer/series_paths.hpp"
#include "writer/series_record.hpp"

namespace beambroker {

/// Reads frames back from the data files of a series that has not been closed, and so still has its journals.
/// It needs no lock against the lanes: a journal lists a chunk only once it is written, and chunks never move.
/// One thread at a time uses it.
class FrameReader {
public:
    FrameReader(SeriesRecord record, const SeriesPaths& paths);

    /// The frame with its first channel, or nothing if no rank has written it. Throws if a file cannot be read.
    std::optional<Frame> read(uint64_t id);

private:
    /// Of one rank, the data file that was last asked for.
    struct Listing {
        SeriesPaths paths;
        uint64_t index = 0;
        Journal journal;
        std::unordered_map<uint64_t, JournalFrame> frames;
        RangeSet without_texts;  ///< for which the memory would not do
        std::optional<File> data;
    };

    const JournalFrame* find(Listing& listing, uint64_t id) const;
    Frame read_entry(Listing& listing, const JournalFrame& entry) const;

    SeriesRecord record_;
    std::vector<Listing> listings_;
};

}  // namespace beambroker
