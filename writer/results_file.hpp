#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/file.hpp"
#include "core/non_copyable.hpp"
#include "core/range_set.hpp"
#include "core/report.hpp"
#include "core/results.hpp"
#include "hdf5/hdf5.hpp"
#include "writer/reflection_table.hpp"

namespace beambroker {

/// NAME_results.h5: a dataset for each column, row i for frame i. Results may come in any order; they are written
/// in batches, so memory does not grow with the series. One thread at a time uses it.
///
/// Each result brings its layout. A column that is new gets its dataset then. If a layout's axes or lengths disagree
/// with those in a group, its columns go to the first of GROUP_2, GROUP_3, ... that they fit.
class ResultsFile : NonCopyable {
public:
    ResultsFile(const Path& path, const FileAccess& access, const ResultLayout& first_layout, uint64_t expected_rows,
                Motion motion = Motion::stills);
    /// A file that was not closed is given up as it is.
    ~ResultsFile();

    /// In a rotation series a frame may come again, and its later result replaces all of the earlier one.
    void add(ResultPtr result);
    /// The sums of a rotation series. The parts of them that its frames' results hold are not written.
    void add(std::span<const Reflection> reflections);
    void add(const SeriesResult& result);
    /// Further columns for frames, whose outcomes stay as they are.
    void amend(std::vector<ResultPtr> rows);
    /// Writes the results that wait for their batch.
    void write_batch() { flush(0); }
    const Path& path() const { return path_; }
    /// After the last batch.
    uint64_t size() const { return size_; }
    /// Of the results that wait for their batch to be written.
    size_t waiting_bytes() const { return batch_bytes_; }

    /// Gives every dataset `rows` rows, marks the frames that `report` has no pixels for, and waits until the disk
    /// holds the file. Returns the names of its groups under /entry.
    std::vector<std::string> close(uint64_t rows, const SeriesReport& report);

private:
    struct Dataset {
        h5::Node node;
        h5::Dims dims;
        hid_t value_type;
        Bytes absent;  ///< one value of that type
        bool ragged;
        hsize_t chunk_rows;

        void erase(hsize_t first_row, hsize_t rows);
        void erase_list(hsize_t row);
        void grow_to(hsize_t rows, hsize_t width = 0);
        void write(hsize_t first_row, hsize_t rows, hsize_t width, hid_t type, const void* values);
        template <class T>
        void write_column(ColumnId id, std::span<const ResultPtr> run);
        template <class T>
        void write_rows(ColumnId id, std::span<const ResultPtr> run);
        template <class T>
        void write_chunks(ColumnId id, std::span<const ResultPtr> rows);
    };

    const std::vector<Dataset*>& datasets_for(const ResultLayout& layout);
    std::string place_of(const ResultLayout& layout, const std::string& group) const;
    Dataset& dataset_for(const Column& column, const std::string& path);
    Dataset create(const std::string& path, hid_t type, const void* absent, const Column* column);
    ReflectionTable& reflections();
    void append(std::span<const Reflection> reflections);
    void make_group_for(const std::string& path);
    /// `write` takes HDF5's lock for one call at a time, since reading frames from a master needs it too.
    void write_and_measure(const std::function<void()>& write);
    /// Writes all of the batch but the `kept` latest frames.
    void flush(size_t kept);
    void write_run(std::span<const ResultPtr> run);
    void write_columns(std::span<const ResultPtr> run);
    void mark(const std::vector<Range>& ranges, uint64_t rows, Outcome outcome);

    Path path_;
    uint64_t expected_rows_;
    Motion motion_;
    std::optional<h5::Node> file_;
    std::optional<ReflectionTable> reflections_;
    RangeSet frames_written_;
    std::vector<std::string> groups_;
    std::map<std::string, Dataset> datasets_;               // by path
    std::map<std::string, std::vector<double>> constants_;  // by path
    std::map<int64_t, std::vector<Dataset*>> layouts_;      // by settings version, then by ColumnId
    std::vector<ResultPtr> batch_;
    size_t batch_bytes_ = 0;
    hsize_t size_ = 0;
};

}  // namespace beambroker
