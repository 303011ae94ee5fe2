#include "writer/series_results.hpp"

#include "core/error.hpp"

namespace beambroker {
namespace {

/// Results leave this much free for frames, or half of a small file system.
constexpr uint64_t reserve_for_frames_bytes = 1'000'000'000;

size_t bytes_in(const SeriesResult& result) {
    return std::visit([](const auto& values) { return values.size() * sizeof values[0]; }, result.values);
}

}  // namespace

SeriesResults::SeriesResults(ResultsWriter& writer, HeaderPtr header, LayoutPtr layout, std::string settings_json,
                             Listener listener)
    : writer_{writer},
      header_{std::move(header)},
      layout_{std::move(layout)},
      settings_json_{std::move(settings_json)},
      listener_{std::move(listener)} {}

bool SeriesResults::has_room_for(size_t bytes) {
    if (bytes >= allowance_bytes_) {
        const Path directory = listener_.paths().value().directory;
        const DiskWatch::Busy busy{writer_.watch, "measuring the free space of", directory};
        std::error_code unknown;
        const std::filesystem::space_info space = std::filesystem::space(directory, unknown);
        const uint64_t reserve = std::min<uint64_t>(reserve_for_frames_bytes, space.capacity / 2);
        const uint64_t needed = bytes + (results_ ? results_->waiting_bytes() : 0);
        if (!unknown && space.capacity > 0 && space.available < reserve + needed) return false;
        allowance_bytes_ = bytes + std::max<uint64_t>(reserve / 64, 64'000);
    }
    allowance_bytes_ -= bytes;
    return true;
}

void SeriesResults::attempt(size_t bytes, const std::function<void()>& work) {
    gone_ = gone_ || !listener_.paths();
    if (gone_) return;
    const ExpendableFiles::LowPriority below_frames;
    try {
        if (!expendable_.removed() && !has_room_for(bytes)) expendable_.remove();
        if (!expendable_.removed()) work();
    } catch (const std::exception& error) {
        // A file that was emptied under HDF5 fails in all sorts of ways.
        failed_ = !expendable_.removed() && !is_lack_of_space(error);
        if (failed_) listener_.failed(error.what());
        expendable_.remove();
    }
    if (expendable_.removed()) let_go();
}

void SeriesResults::let_go() {
    if (std::exchange(gone_, true)) return;
    results_.reset();
    exporters_.clear();
    expendable_.keep();
}

void SeriesResults::include(const Path& path) {
    expendable_.add(path);
    listener_.created(path);
}

void SeriesResults::post(size_t bytes, std::function<void()> work) {
    writer_.thread.post([this, bytes, work = std::move(work), ticket = tasks_.add()] { attempt(bytes, work); }, bytes);
}

ResultsFile& SeriesResults::results_file() {
    if (results_) return *results_;
    const SeriesPaths paths = listener_.paths().value();
    const bool was_free = !name_taken(paths.results());
    try {
        results_.emplace(paths.results(), paths.access, *layout_, header_->frame_count.value_or(max_frames_per_series),
                         motion_of(*header_));
    } catch (const std::exception&) {
        if (was_free) try_remove(paths.results());
        throw;
    }
    include(paths.results());
    return *results_;
}

const std::vector<std::unique_ptr<Exporter>>& SeriesResults::exporters() {
    if (exporters_.empty()) exporters_ = make_exporters({listener_.paths().value(), header_, settings_json_});
    return exporters_;
}

void SeriesResults::add_to_file(const std::function<void(ResultsFile&)>& add) {
    ResultsFile& file = results_file();
    const DiskWatch::Busy busy{writer_.watch, "writing", file.path()};
    const uint64_t before = file.size();
    add(file);
    writer_.write_back(file.path(), before, file.size());
}

void SeriesResults::export_frame(Exporter& exporter, const FrameResult& result) {
    const Path path = exporter.path();
    if (path.empty()) return;
    const DiskWatch::Busy busy{writer_.watch, "writing", path};
    const uint64_t before = exporter.size();
    exporter.add(result);
    if (exporter.size() == before) return;
    if (before == 0) include(path);
    writer_.write_back(path, before, exporter.size());
}

void SeriesResults::add(const ResultPtr& result) {
    post(result->footprint(), [this, result] {
        add_to_file([&](ResultsFile& file) { file.add(result); });
        for (const auto& exporter : exporters()) export_frame(*exporter, *result);
    });
}

void SeriesResults::add(std::vector<Reflection> sums) {
    const size_t bytes = sums.size() * sizeof(Reflection);
    post(bytes, [this, sums = std::move(sums)] { add_to_file([&](ResultsFile& file) { file.add(sums); }); });
}

void SeriesResults::amend(std::vector<ResultPtr> rows) {
    size_t bytes = 0;
    for (const ResultPtr& row : rows) bytes += row->footprint();
    post(bytes, [this, rows = std::move(rows)] { add_to_file([&](ResultsFile& file) { file.amend(rows); }); });
}

std::vector<std::string> SeriesResults::close(uint64_t rows, SeriesReport& report,
                                              const std::vector<SeriesResult>& of_series) {
    tasks_.wait();
    if (!listener_.paths()) return {};
    size_t bytes = 0;
    for (const SeriesResult& result : of_series) bytes += bytes_in(result);
    std::vector<std::string> groups;
    attempt(bytes, [&] {
        ResultsFile& file = results_file();
        const DiskWatch::Busy busy{writer_.watch, "closing", file.path()};
        for (const SeriesResult& result : of_series) {
            if (result.stored) file.add(result);
        }
        groups = file.close(rows, report);
    });
    results_.reset();
    // Even without the results file, since another series may need this one's curve.
    try {
        const ExpendableFiles::LowPriority below_frames;
        const DiskWatch::Busy busy{writer_.watch, "writing the exports of", listener_.paths().value().master()};
        const Exporter::Closed closed{rows, gone_ ? std::vector<std::string>{} : groups, of_series};
        for (const auto& exporter : exporters())
            std::ranges::move(exporter->close(closed), std::back_inserter(report.warnings));
    } catch (const std::exception& error) {
        listener_.failed(error.what());
    }
    if (!expendable_.keep()) let_go();
    return gone_ ? std::vector<std::string>{} : groups;
}

}  // namespace beambroker
