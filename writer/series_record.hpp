#pragma once

#include <algorithm>

#include "core/file.hpp"
#include "core/range_set.hpp"
#include "core/series.hpp"

namespace beambroker {

/// Recorded in every file. It changes only when a reader of the old layout would misread the new one.
constexpr int64_t layout_version = 1;
constexpr size_t most_ranks = 4096;

/// A data file is written by one thread, so files must be small enough that several are open at once.
uint64_t usual_frames_per_file(const SeriesHeader& header);
constexpr uint64_t fewest_usual_frames_per_file = 10;

/// With the journals, all that is needed to finish a series' files. It is on disk until they are finished.
struct SeriesRecord {
    HeaderPtr header;
    uint64_t frames_per_file = 1;
    std::string settings_json;
    FileAccess access;
    size_t ranks = 1;              ///< with several, each data file is a virtual dataset over a part from each
    std::string host;              ///< where its writer runs; empty once that is known to have let go of it
    std::string named_files_json;  ///< as in the settings

    // Known only of a series that was closed with a storage failure.
    std::vector<Range> unusable;
    std::vector<std::string> result_groups;  ///< empty unless the results file is whole
    uint64_t analysed = 0;
    std::vector<Range> files_with_frames;  ///< by `file_number`
    std::string flush_failure;             ///< after which the system may have dropped what was written

    /// Otherwise its master links to the pixels, and its journals have only what else the frames say.
    bool has_data_files() const { return !header->links; }
    uint64_t files_for(uint64_t rows) const { return (rows + frames_per_file - 1) / frames_per_file; }
    uint64_t first_row(uint64_t file) const { return file * frames_per_file; }
    uint64_t file_number(uint64_t file, size_t rank) const { return file * ranks + rank; }
    bool had_frames(uint64_t file, size_t rank) const {
        const auto found = std::ranges::lower_bound(files_with_frames, file_number(file, rank), {}, &Range::last);
        return found != files_with_frames.end() && found->first <= file_number(file, rank);
    }
    /// The rows of one data file, in a series of `rows`.
    uint64_t rows_in(uint64_t file, uint64_t rows) const { return std::min(frames_per_file, rows - first_row(file)); }
    /// The same, if all frames come that may.
    uint64_t rows_in_full(uint64_t file) const {
        return rows_in(file, header->frame_count.value_or(max_frames_per_series));
    }
};

Bytes encode_record(const SeriesRecord& record);
/// It may follow a record, and then replaces the mask of its first channel.
Bytes encode_later_mask(const SharedArray<uint32_t>& mask);
SeriesRecord decode_record(ByteSpan bytes);

}  // namespace beambroker
