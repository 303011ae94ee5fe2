#pragma once

#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "core/range_set.hpp"
#include "writer/journal.hpp"
#include "writer/series_paths.hpp"
#include "writer/series_record.hpp"

namespace beambroker {

/// What some frame's message said beside its pixels. The values stay in the journals, which have room for any number.
struct FrameFields {
    bool start_time = false;
    bool stop_time = false;
    bool real_time = false;
    bool role = false;
    bool angle = false;
    uint64_t user_data_bytes = 0;
    uint64_t other_fields_bytes = 0;
    std::optional<Date> series_date;  ///< the earliest
    double least_start_time_s = std::numeric_limits<double>::infinity();
};

/// What a series' data files hold, by their journals.
struct StoredSeries {
    StoredFormat format;
    uint64_t rows = 0;
    std::vector<bool> file_sealed;
    RangeSet faulty_files;  ///< those that are not sealed, or lack a part
    RangeSet frames;        ///< those in sealed files
    RangeSet vetoed;        ///< those of them whose pixels the hit veto dropped
    FrameFields fields;
    std::string error;  ///< why the first file that could not be sealed was not
    std::string flush_failure;

    uint64_t with_pixels() const { return frames.size() - vetoed.size(); }
};

struct SealedFile {
    bool readable = false;          ///< even with an error, if that cost it only a part
    std::vector<Journal> journals;  ///< of its parts that are sealed
    std::string error;
    std::string flush_failure;
};

/// Seals one data file, or else its parts and the file over them. It can be repeated.
SealedFile assemble_file(const SeriesRecord& record, const SeriesPaths& paths, uint64_t index, uint64_t rows,
                         const StoredFormat& format);

/// Seals all data files of a series, from its record and the journals of its first `file_count` files. The series
/// ends at the last frame that they list, but has `least_rows` at least. Closing and recovery both come through here.
StoredSeries assemble_series(const SeriesRecord& record, const SeriesPaths& paths, uint64_t file_count,
                             uint64_t least_rows);

/// Gives `visit` the stored frames of one data file, in no order.
void for_each_frame(const SeriesRecord& record, const SeriesPaths& paths, const StoredSeries& stored, uint64_t index,
                    const std::function<void(JournalFrame&)>& visit);

/// Once the master is written, removes the journals and the record.
void remove_journals(const SeriesPaths& paths, uint64_t file_count, size_t ranks = 1);

}  // namespace beambroker
