#pragma once

#include <optional>
#include <vector>

#include "core/error.hpp"
#include "core/frame.hpp"
#include "hdf5/hdf5.hpp"
#include "writer/journal.hpp"
#include "writer/series_paths.hpp"
#include "writer/series_record.hpp"

/// A data file is: room for HDF5's metadata, chunks in the order that they arrived, and their index. Chunks are
/// appended with plain writes. Sealing adds the index and the metadata, from the journal alone.
namespace beambroker {

/// Where a channel's frames are, in data files and in the master.
std::string frames_path(const SeriesHeader& header, size_t channel);

// Parts of a data file or a master, for a caller that holds the h5::Lock.

/// A data file in memory, without its datasets.
h5::Node create_data_groups(const SeriesHeader& header);
struct Rows {
    uint64_t first = 0;  ///< in the series
    uint64_t count = 0;
};
void create_frames(const h5::Node& file, const SeriesHeader& header, size_t channel, PixelType type, Rows rows,
                   const h5::Id& properties);
/// For a virtual dataset, whose rows read as no data unless they are mapped.
h5::Id no_data_properties(const SeriesHeader& header, PixelType type);

/// One data file and its journal, while frames are being added. One thread owns it.
class DataFile {
public:
    /// It holds the pixels of that many channels. With none, there is only the journal.
    DataFile(const SeriesPaths& paths, uint64_t index, size_t channels);

    /// When this returns, the frame outlives the process. After a failure, later frames can still be added.
    /// Of a `vetoed` frame, only the journal's entry is written.
    void append(const Frame& frame, bool vetoed = false);
    uint64_t frame_count() const { return frame_count_; }
    uint64_t size() const { return data_end_; }
    const Path& path() const { return data_path_; }
    /// Gives back the file descriptors; `append` opens them again.
    void release();

private:
    void open();

    bool has_pixels_;
    Path data_path_;
    Path journal_path_;
    FileAccess access_;
    std::optional<File> data_;
    std::optional<File> journal_;
    bool data_exists_ = false;
    bool journal_exists_ = false;
    uint64_t data_end_;
    uint64_t journal_end_ = 0;
    uint64_t frame_count_ = 0;
};

/// A second flush would succeed, whether or not the disk holds the file.
class FlushFailure : public Error {
public:
    using Error::Error;
};

/// Makes a data file valid HDF5 with `rows` rows, and waits until the disk holds it. Rows without pixels get a
/// chunk of no-data pixels. It creates the file if no frame did, overwrites no chunk, and can be repeated.
void seal_data_file(const SeriesRecord& record, const SeriesPaths& paths, uint64_t index, uint64_t rows,
                    const StoredFormat& format);

}  // namespace beambroker
