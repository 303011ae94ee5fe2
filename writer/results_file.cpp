#include "writer/results_file.hpp"

#include <algorithm>
#include <limits>

#include "core/error.hpp"
#include "writer/series_record.hpp"

namespace beambroker {
namespace {

constexpr size_t max_batch_rows = 256;
constexpr size_t max_batch_bytes = 4'000'000;
constexpr hsize_t chunk_values = 16384;
constexpr hsize_t ragged_chunk_width = 256;

template <class Work>
void with_value_type(ValueType type, Work&& work) {
    if (type == ValueType::int32) work(int32_t{});
    if (type == ValueType::int64) work(int64_t{});
    if (type == ValueType::float32) work(float{});
}

/// What a dataset holds where a frame has no value. Ragged rows are padded with zeros, as CXI readers expect.
template <class T>
T absent_value(const Column& column) {
    if (column.shape == Shape::ragged) return 0;
    return std::is_floating_point_v<T> ? std::numeric_limits<T>::quiet_NaN() : static_cast<T>(column.absent);
}

}  // namespace

void ResultsFile::Dataset::grow_to(hsize_t rows, hsize_t width) {
    h5::Dims grown = dims;
    grown[0] = std::max(grown[0], rows);
    if (grown.size() > 1) grown[1] = std::max(grown[1], width);
    if (grown != dims) h5::check(H5Dset_extent(node, grown.data()), "extend a dataset");
    dims = grown;
}

void ResultsFile::Dataset::write(hsize_t first_row, hsize_t rows, hsize_t width, hid_t type, const void* values) {
    grow_to(first_row + rows, width);
    if (width == 0) return;
    const h5::Dims count = dims.size() == 1 ? h5::Dims{rows} : h5::Dims{rows, width};
    h5::check(H5Dwrite(node, type, h5::make_space(count), h5::select(h5::make_space(dims), {first_row, 0}, count),
                       H5P_DEFAULT, values),
              "write results");
}

ResultsFile::ResultsFile(const Path& path, LayoutPtr layout, uint64_t expected_rows)
    : path_{path}, layout_{std::move(layout)}, expected_rows_{std::max<uint64_t>(expected_rows, 1)} {
    const h5::Lock lock;
    with_context(path_.string(), [&] {
        file_.emplace(h5::Id{H5Fcreate(path_.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT), "create the file"});
        file_->attribute("layout_version", layout_version);
        file_->group("entry", "NXentry");
        for (const Column& column : layout_->columns) {
            with_value_type(column.type, [&]<class T>(T) {
                const T absent = absent_value<T>(column);
                datasets_.push_back(create(column.path, h5::type_of<T>(), &absent, &column));
            });
            datasets_.back().node.attribute("description", column.description);
            if (!column.unit.empty()) datasets_.back().node.attribute("units", column.unit);
        }
        const Outcome unless_written = Outcome::skipped;
        datasets_.push_back(create("/entry/image/outcome", H5T_NATIVE_INT8, &unless_written, nullptr));
        datasets_.back().node.attribute("description", "0 analysed, 1 skipped, 2 missing, 3 corrupt, 4 failed");
        for (const Constant& constant : layout_->constants) {
            make_group_for(constant.path);
            file_->array(constant.path, constant.values).attribute("units", constant.unit);
        }
    });
}

ResultsFile::~ResultsFile() {
    if (file_ && *file_ >= 0) h5::discard_further_writes(*file_);
}

void ResultsFile::make_group_for(const std::string& path) {
    const size_t under_entry = std::string_view{"/entry/"}.size();
    for (size_t end = path.find('/', under_entry); end != std::string::npos; end = path.find('/', end + 1)) {
        const std::string group = path.substr(0, end);
        if (H5Lexists(*file_, group.c_str(), H5P_DEFAULT) > 0) continue;
        file_->group(group, "NXcollection");
        if (group.rfind('/') < under_entry) groups_.push_back(group.substr(under_entry));
    }
}

ResultsFile::Dataset ResultsFile::create(const std::string& path, hid_t type, const void* absent,
                                         const Column* column) {
    h5::Dims dims{0};
    h5::Dims max_dims{H5S_UNLIMITED};
    h5::Dims chunk{std::min<hsize_t>(expected_rows_, 1024)};
    if (column != nullptr && column->shape != Shape::scalar) {
        const bool ragged = column->shape == Shape::ragged;
        dims.push_back(ragged ? 1 : column->length);
        max_dims.push_back(ragged ? H5S_UNLIMITED : column->length);
        chunk.push_back(ragged ? ragged_chunk_width : column->length);
        chunk[0] = std::clamp<hsize_t>(chunk_values / chunk[1], 1, chunk[0]);
    }
    const h5::Id properties = h5::make_properties(H5P_DATASET_CREATE);
    h5::check(H5Pset_chunk(properties, static_cast<int>(chunk.size()), chunk.data()), "set the chunk shape");
    h5::check(H5Pset_fill_value(properties, type, absent), "set the fill value");
    make_group_for(path);
    return {file_->dataset(path, type, h5::make_space(dims, max_dims), properties), dims};
}

void ResultsFile::add(ResultPtr result) {
    batch_bytes_ += result->footprint();
    batch_.push_back(std::move(result));
    if (batch_.size() >= max_batch_rows || batch_bytes_ >= max_batch_bytes) flush();
}

template <class T>
void ResultsFile::write_column(ColumnId id, std::span<const ResultPtr> run) {
    const Column& column = layout_->columns[id];
    const auto value_of = [&](const ResultPtr& result) {
        return id < result->values.size() ? &result->values[id] : nullptr;
    };
    size_t width = column.shape == Shape::ragged ? 0 : column.length;
    for (const ResultPtr& result : run) {
        if (const auto* list = std::get_if<std::vector<T>>(value_of(result))) width = std::max(width, list->size());
    }

    using Scalar = std::conditional_t<std::is_floating_point_v<T>, float, int64_t>;
    std::vector<T> block(run.size() * width, absent_value<T>(column));
    for (size_t row = 0; row < run.size(); ++row) {
        const Value* value = value_of(run[row]);
        if (const auto* number = std::get_if<Scalar>(value)) block[row] = static_cast<T>(*number);
        if (const auto* list = std::get_if<std::vector<T>>(value)) std::ranges::copy(*list, block.data() + row * width);
    }
    datasets_[id].write(run.front()->frame_id, run.size(), width, h5::type_of<T>(), block.data());
}

void ResultsFile::flush() {
    std::vector<ResultPtr> batch = std::exchange(batch_, {});
    batch_bytes_ = 0;
    std::ranges::sort(batch, {}, [](const ResultPtr& result) { return result->frame_id; });
    const h5::Lock lock;
    with_context(path_.string(), [&] {
        for (std::span<const ResultPtr> rest{batch}; !rest.empty();) {
            std::vector<Outcome> outcomes;
            while (outcomes.size() < rest.size() &&
                   rest[outcomes.size()]->frame_id == rest[0]->frame_id + outcomes.size()) {
                outcomes.push_back(rest[outcomes.size()]->outcome);
            }
            const std::span<const ResultPtr> run = rest.first(outcomes.size());
            for (ColumnId id = 0; id < layout_->columns.size(); ++id) {
                with_value_type(layout_->columns[id].type, [&]<class T>(T) { write_column<T>(id, run); });
            }
            datasets_.back().write(run.front()->frame_id, run.size(), 1, H5T_NATIVE_INT8, outcomes.data());
            rest = rest.subspan(run.size());
        }
    });
}

void ResultsFile::mark(const std::vector<Range>& ranges, uint64_t rows, Outcome outcome) {
    for (const Range& range : ranges) {
        if (range.first >= rows) break;
        const std::vector<Outcome> outcomes(std::min(range.last + 1, rows) - range.first, outcome);
        datasets_.back().write(range.first, outcomes.size(), 1, H5T_NATIVE_INT8, outcomes.data());
    }
}

std::vector<std::string> ResultsFile::close(uint64_t rows, const SeriesReport& report) {
    flush();
    with_context(path_.string(), [&] {
        const h5::Lock lock;
        mark(report.missing, rows, Outcome::missing);
        mark(report.unusable, rows, Outcome::corrupt);
        for (Dataset& dataset : datasets_) dataset.grow_to(rows);
        h5::check(H5Fflush(*file_, H5F_SCOPE_LOCAL), "write results");
        datasets_.clear();
        file_->id().close("close the file");
    });
    File::open_for_reading(path_).sync();
    return groups_;
}

}  // namespace beambroker
