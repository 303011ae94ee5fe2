#include "writer/results_file.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/error.hpp"
#include "writer/series_record.hpp"

namespace beambroker {
namespace {

constexpr size_t max_batch_rows = 1024;
constexpr size_t max_batch_bytes = 16'000'000;
constexpr hsize_t chunk_values = 16384;
/// A list takes room in all rows of its chunks, so those have few.
constexpr hsize_t ragged_chunk_rows = 4;
constexpr hsize_t ragged_chunk_width = 256;
constexpr std::string_view entry = "/entry/";
constexpr const char* outcome_path = "/entry/image/outcome";

template <class Work>
void with_value_type(ValueType type, Work&& work) {
    if (type == ValueType::int32) work(int32_t{});
    if (type == ValueType::int64) work(int64_t{});
    if (type == ValueType::float32) work(float{});
    if (type == ValueType::float64) work(double{});
}

/// What a dataset holds where a frame has no value. Ragged rows are padded with zeros, as CXI readers expect.
template <class T>
T absent_value(const Column& column) {
    if (column.shape == Shape::ragged) return 0;
    return std::is_floating_point_v<T> ? std::numeric_limits<T>::quiet_NaN() : static_cast<T>(column.absent);
}

/// "/entry/azint" for "/entry/azint/clipped/I".
std::string top_group_of(const std::string& path) {
    return path.substr(0, path.find('/', entry.size()));
}

/// Of one frame's values in a fixed column.
h5::Dims row_shape(const Column& column) {
    return column.planes > 1 ? h5::Dims{column.planes, column.length / column.planes} : h5::Dims{column.length};
}

/// Rows are written once, and nearly in order. HDF5 would keep a megabyte of each dataset, and up to 32 of their
/// indexes.
h5::Id with_small_caches() {
    h5::Id access = h5::make_properties(H5P_FILE_ACCESS);
    constexpr size_t chunks = 17;
    h5::check(H5Pset_cache(access, 0, chunks, 256 << 10, 1), "limit the cache of chunks");
    H5AC_cache_config_t indexes{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    h5::check(H5Pget_mdc_config(access, &indexes), "limit the cache of indexes");
    indexes.initial_size = indexes.min_size = indexes.max_size = 1 << 20;
    h5::check(H5Pset_mdc_config(access, &indexes), "limit the cache of indexes");
    return access;
}

/// The frames of a run follow each other, and have one layout or none.
template <class Visit>
void for_each_run(std::span<const ResultPtr> rest, const Visit& visit) {
    while (!rest.empty()) {
        size_t length = 1;
        while (length < rest.size() && rest[length]->frame_id == rest[0]->frame_id + length &&
               rest[length]->layout == rest[0]->layout) {
            ++length;
        }
        visit(rest.first(length));
        rest = rest.subspan(length);
    }
}

}  // namespace

void ResultsFile::Dataset::grow_to(hsize_t rows, hsize_t width) {
    h5::Dims grown = dims;
    grown[0] = std::max(grown[0], rows);
    if (grown.size() == 2) grown[1] = std::max(grown[1], width);
    if (grown == dims) return;
    const h5::Lock lock;
    h5::check(H5Dset_extent(node, grown.data()), "extend a dataset");
    dims = grown;
}

void ResultsFile::Dataset::write(hsize_t first_row, hsize_t rows, hsize_t width, hid_t type, const void* values) {
    const h5::Lock lock;
    grow_to(first_row + rows, width);
    if (width == 0) return;
    h5::Dims start(dims.size());
    h5::Dims count = dims;
    start[0] = first_row;
    count[0] = rows;
    if (dims.size() == 2) count[1] = width;
    h5::write_block(node, start, count, type, values, "write results");
}

void ResultsFile::Dataset::erase(hsize_t first_row, hsize_t rows) {
    if (ragged) {
        for (hsize_t row = first_row; row < std::min(first_row + rows, dims[0]); ++row) erase_list(row);
        return;
    }
    size_t count = rows;
    for (const hsize_t length : std::span{dims}.subspan(1)) count *= length;
    Bytes block(count * absent.size());
    for (size_t at = 0; at < block.size(); at += absent.size()) std::ranges::copy(absent, block.data() + at);
    write(first_row, rows, dims.size() == 2 ? dims[1] : 1, value_type, block.data());
}

// Only as far as it has values, since padding takes no room until it is written.
void ResultsFile::Dataset::erase_list(hsize_t row) {
    Bytes list(dims[1] * absent.size());
    h5::read_block(node, {row, 0}, {1, dims[1]}, value_type, list.data(), "read results");
    const size_t used_bytes = text_of(list).find_last_not_of('\0') + 1;
    std::ranges::fill(list, 0);
    write(row, 1, (used_bytes + absent.size() - 1) / absent.size(), value_type, list.data());
}

template <class T>
void ResultsFile::Dataset::write_column(ColumnId id, std::span<const ResultPtr> run) {
    if (!ragged) return write_rows<T>(id, run);
    grow_to(run.back()->frame_id + 1);
    while (!run.empty()) {
        const size_t rows = std::min<size_t>(run.size(), chunk_rows - run.front()->frame_id % chunk_rows);
        rows == chunk_rows ? write_chunks<T>(id, run.first(rows)) : write_rows<T>(id, run.first(rows));
        run = run.subspan(rows);
    }
}

/// For lists that fill the rows of their chunks. Going round HDF5's selections and cache is several times as quick.
template <class T>
void ResultsFile::Dataset::write_chunks(ColumnId id, std::span<const ResultPtr> rows) {
    const auto list_in = [id](const ResultPtr& result) {
        const auto* list = std::get_if<std::vector<T>>(&result->values[id]);
        return list != nullptr ? std::span{*list} : std::span<const T>{};
    };
    size_t width = 0;
    for (const ResultPtr& result : rows) width = std::max(width, list_in(result).size());
    const size_t chunk_size = rows.size() * ragged_chunk_width;
    std::vector<T> chunks((width + ragged_chunk_width - 1) / ragged_chunk_width * chunk_size);
    for (size_t row = 0; row < rows.size(); ++row) {
        const std::span<const T> list = list_in(rows[row]);
        for (size_t first = 0; first < list.size(); first += ragged_chunk_width) {
            std::copy_n(&list[first], std::min<size_t>(ragged_chunk_width, list.size() - first),
                        &chunks[first * rows.size() + row * ragged_chunk_width]);
        }
    }
    const h5::Lock lock;
    grow_to(rows.back()->frame_id + 1, width);
    for (hsize_t first = 0; first < width; first += ragged_chunk_width) {
        const std::array<hsize_t, 2> corner{rows.front()->frame_id, first};
        h5::check(
            H5Dwrite_chunk(node, H5P_DEFAULT, 0, corner.data(), chunk_size * sizeof(T), &chunks[first * rows.size()]),
            "write results");
    }
}

template <class T>
void ResultsFile::Dataset::write_rows(ColumnId id, std::span<const ResultPtr> run) {
    const Column& column = run.front()->layout->columns[id];
    size_t width = ragged ? 0 : column.length;
    for (const ResultPtr& result : run) {
        if (const auto* list = std::get_if<std::vector<T>>(&result->values[id])) width = std::max(width, list->size());
    }

    using Scalar = std::conditional_t<std::is_floating_point_v<T>, T, int64_t>;
    std::vector<T> block(run.size() * width, absent_value<T>(column));
    for (size_t row = 0; row < run.size(); ++row) {
        const Value* value = &run[row]->values[id];
        if (const auto* number = std::get_if<Scalar>(value)) block[row] = static_cast<T>(*number);
        if (const auto* list = std::get_if<std::vector<T>>(value)) std::ranges::copy(*list, block.data() + row * width);
    }
    write(run.front()->frame_id, run.size(), width, value_type, block.data());
}

ResultsFile::ResultsFile(const Path& path, const FileAccess& access, const ResultLayout& first_layout,
                         uint64_t expected_rows, Motion motion)
    : path_{path}, expected_rows_{std::max<uint64_t>(expected_rows, 1)}, motion_{motion} {
    // It is tried first, because HDF5 leaks when it can create a file but not write to it.
    File::create(path_).write_at(0, Bytes(1));
    std::error_code ignored;  // HDF5 would then refuse the name
    std::filesystem::remove(path_, ignored);
    const h5::Lock lock;
    with_context(path_.string(), [&] {
        file_.emplace(
            h5::Id{H5Fcreate(path_.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, with_small_caches()), "create the file"});
        if (access.group_id || access.mode) File::open_for_update(path_).grant(access);
        file_->attribute("layout_version", layout_version);
        file_->group("entry", "NXentry");
        const Outcome unless_written = Outcome::skipped;
        datasets_.emplace(outcome_path, create(outcome_path, H5T_NATIVE_INT8, &unless_written, nullptr))
            .first->second.node.attribute("description", "0 analysed, 1 skipped, 2 missing, 3 corrupt, 4 failed");
        datasets_for(first_layout);
    });
}

ResultsFile::~ResultsFile() {
    if (file_ && *file_ >= 0) h5::discard_further_writes(*file_);
}

std::string ResultsFile::place_of(const ResultLayout& layout, const std::string& group) const {
    for (int number = 1;; ++number) {
        std::string place = number == 1 ? group : fmt::format("{}_{}", group, number);
        const auto there = [&](const auto& written, const std::string& path) {
            return top_group_of(path) == group ? written.find(place + path.substr(group.size())) : written.end();
        };
        const auto other_values = [&](const Constant& constant) {
            const auto found = there(constants_, constant.path);
            return found != constants_.end() && found->second != constant.values;
        };
        const auto other_shape = [&](const Column& column) {
            const auto found = column.shape == Shape::fixed ? there(datasets_, column.path) : datasets_.end();
            return found != datasets_.end() &&
                   !std::ranges::equal(std::span{found->second.dims}.subspan(1), row_shape(column));
        };
        if (std::ranges::none_of(layout.constants, other_values) && std::ranges::none_of(layout.columns, other_shape)) {
            return place;
        }
    }
}

const std::vector<ResultsFile::Dataset*>& ResultsFile::datasets_for(const ResultLayout& layout) {
    const auto [known, is_new] = layouts_.try_emplace(layout.settings_version);
    if (!is_new) return known->second;

    const h5::Lock lock;
    std::map<std::string, std::string> places;
    const auto placed = [&](const std::string& path) {
        const std::string group = top_group_of(path);
        if (!places.contains(group)) places[group] = place_of(layout, group);
        return places[group] + path.substr(group.size());
    };
    for (const Column& column : layout.columns)
        known->second.push_back(column.stored ? &dataset_for(column, placed(column.path)) : nullptr);
    for (const Constant& constant : layout.constants) {
        const std::string path = placed(constant.path);
        if (!constants_.emplace(path, constant.values).second) continue;
        make_group_for(path);
        file_->array(path, constant.values).attribute("units", constant.unit);
    }
    if (layout.find_if_any("reflections_integrated")) reflections();
    if (layout.settings_version < 0) return known->second;
    const std::string settings_path = fmt::format("/entry/settings/version_{}", layout.settings_version);
    make_group_for(settings_path);
    file_->text(settings_path, layout.settings_json);
    return known->second;
}

ResultsFile::Dataset& ResultsFile::dataset_for(const Column& column, const std::string& path) {
    if (datasets_.contains(path)) return datasets_.at(path);
    with_value_type(column.type, [&]<class T>(T) {
        const T absent = absent_value<T>(column);
        datasets_.emplace(path, create(path, h5::type_of<T>(), &absent, &column));
    });
    Dataset& dataset = datasets_.at(path);
    dataset.node.attribute("description", column.description);
    if (!column.unit.empty()) dataset.node.attribute("units", column.unit);
    return dataset;
}

ReflectionTable& ResultsFile::reflections() {
    if (!reflections_) {
        reflections_.emplace(*file_);
        groups_.emplace_back(ReflectionTable::group);
    }
    return *reflections_;
}

void ResultsFile::append(std::span<const Reflection> reflections) {
    const h5::Lock lock;
    this->reflections().append(reflections);
}

void ResultsFile::make_group_for(const std::string& path) {
    const size_t under_entry = entry.size();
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
    const bool ragged = column != nullptr && column->shape == Shape::ragged;
    if (column != nullptr && column->shape != Shape::scalar) {
        for (const hsize_t length : row_shape(*column)) {
            dims.push_back(ragged ? 1 : length);
            max_dims.push_back(ragged ? H5S_UNLIMITED : length);
            chunk.push_back(ragged ? ragged_chunk_width : length);
        }
        chunk[0] = std::clamp<hsize_t>(ragged ? ragged_chunk_rows : chunk_values / column->length, 1, chunk[0]);
    }
    const h5::Id properties = h5::chunked(chunk);
    h5::check(H5Pset_fill_value(properties, type, absent), "set the fill value");
    make_group_for(path);
    const auto* absent_bytes = static_cast<const uint8_t*>(absent);
    return {file_->dataset(path, type, h5::make_space(dims, max_dims), properties),
            dims,
            type,
            Bytes(absent_bytes, absent_bytes + H5Tget_size(type)),
            ragged,
            chunk[0]};
}

void ResultsFile::write_and_measure(const std::function<void()>& write) {
    with_context(path_.string(), [&] {
        write();
        const h5::Lock lock;
        h5::check(H5Fget_filesize(*file_, &size_), "measure the file");
    });
}

void ResultsFile::add(ResultPtr result) {
    batch_bytes_ += result->footprint();
    batch_.push_back(std::move(result));
    // A run costs a call for each column however short it is, and the gaps among the latest frames are about to close.
    if (batch_.size() >= max_batch_rows || batch_bytes_ >= max_batch_bytes) flush(batch_.size() / 3);
}

void ResultsFile::add(std::span<const Reflection> reflections) {
    write_and_measure([&] { append(reflections); });
}

void ResultsFile::add(const SeriesResult& result) {
    const h5::Lock lock;
    const h5::Dims dims{result.shape.begin(), result.shape.end()};
    const auto write = [&]<class Values>(const Values& values) {
        if constexpr (std::is_same_v<Values, std::string>) {
            file_->text(result.path, values);
        } else {
            const hid_t type = h5::type_of<typename Values::value_type>();
            // Measured floats would not shrink, and HDF5's lock would be held for seconds.
            const bool compressed = dims.size() > 1 && !std::is_same_v<Values, std::vector<float>>;
            const h5::Id properties = compressed ? h5::chunked(dims) : h5::make_properties(H5P_DATASET_CREATE);
            if (compressed) h5::check(H5Pset_deflate(properties, 1), "set the compression");
            const h5::Node dataset = file_->dataset(result.path, type, h5::make_space(dims), properties);
            h5::check(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()), "write results");
            if (!result.unit.empty()) dataset.attribute("units", result.unit);
            if (!result.description.empty()) dataset.attribute("description", result.description);
        }
    };
    with_context(path_.string(), [&] {
        make_group_for(result.path);
        std::visit(write, result.values);
    });
}

void ResultsFile::amend(std::vector<ResultPtr> rows) {
    std::ranges::sort(rows, {},
                      [](const ResultPtr& row) { return std::pair{row->layout->settings_version, row->frame_id}; });
    write_and_measure([&] { for_each_run(rows, [&](std::span<const ResultPtr> run) { write_columns(run); }); });
}

void ResultsFile::write_columns(std::span<const ResultPtr> run) {
    const LayoutPtr& layout = run.front()->layout;
    if (!layout) return;
    const std::vector<Dataset*>& datasets = datasets_for(*layout);
    for (ColumnId id = 0; id < datasets.size(); ++id) {
        if (datasets[id] == nullptr) continue;
        with_value_type(layout->columns[id].type, [&]<class T>(T) { datasets[id]->write_column<T>(id, run); });
    }
}

void ResultsFile::write_run(std::span<const ResultPtr> run) {
    bool written_before = false;
    for (const ResultPtr& result : run) {
        if (!frames_written_.insert(result->frame_id)) written_before = true;
        if (motion_ == Motion::stills && !result->reflections.empty()) append(result->reflections);
    }
    // The earlier result may have had longer lists than this one, or other columns.
    if (written_before) {
        const h5::Lock lock;
        for (auto& [path, dataset] : datasets_) dataset.erase(run.front()->frame_id, run.size());
    }
    write_columns(run);
    std::vector<Outcome> outcomes(run.size());
    std::ranges::transform(run, outcomes.begin(), &FrameResult::outcome);
    const h5::Lock lock;
    datasets_.at(outcome_path).write(run.front()->frame_id, run.size(), 1, H5T_NATIVE_INT8, outcomes.data());
}

void ResultsFile::flush(size_t kept) {
    std::vector<ResultPtr> batch = std::exchange(batch_, {});
    batch_bytes_ = 0;
    // Of a frame's results, `unique` keeps the first, which after reversing is the one that came last.
    std::ranges::reverse(batch);
    std::ranges::stable_sort(batch, {}, &FrameResult::frame_id);
    batch.erase(std::ranges::unique(batch, {}, &FrameResult::frame_id).begin(), batch.end());
    kept = std::min(kept, batch.size());
    for (; batch_.size() < kept; batch.pop_back()) {
        batch_bytes_ += batch.back()->footprint();
        batch_.push_back(std::move(batch.back()));
    }
    write_and_measure([&] { for_each_run(batch, [&](std::span<const ResultPtr> run) { write_run(run); }); });
}

void ResultsFile::mark(const std::vector<Range>& ranges, uint64_t rows, Outcome outcome) {
    for (const Range& range : ranges) {
        if (range.first >= rows) break;
        const std::vector<Outcome> outcomes(std::min(range.last + 1, rows) - range.first, outcome);
        datasets_.at(outcome_path).write(range.first, outcomes.size(), 1, H5T_NATIVE_INT8, outcomes.data());
    }
}

std::vector<std::string> ResultsFile::close(uint64_t rows, const SeriesReport& report) {
    flush(0);
    with_context(path_.string(), [&] {
        const h5::Lock lock;
        mark(report.missing, rows, Outcome::missing);
        mark(report.unusable, rows, Outcome::corrupt);
        for (auto& [path, dataset] : datasets_) dataset.grow_to(rows);
        if (reflections_) reflections_->flush();
        h5::check(H5Fflush(*file_, H5F_SCOPE_LOCAL), "write results");
        reflections_.reset();
        layouts_.clear();
        datasets_.clear();
        file_->id().close("close the file");
    });
    File::open_for_reading(path_).sync();
    return groups_;
}

}  // namespace beambroker
