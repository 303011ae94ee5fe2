#include "writer/series_writer.hpp"

#include "core/error.hpp"
#include "writer/curve_export.hpp"
#include "writer/master.hpp"
#include "writer/sweep_results.hpp"

namespace beambroker {
namespace {

/// HDF5 takes a time to open a file over parts that grows with the square of its rows: 0.4 s for this many.
constexpr uint64_t most_rows_over_parts = 10'000;

SeriesRecord record_for(const Writer& writer, HeaderPtr header, const Settings& settings, const FileAccess& access) {
    SeriesRecord record{std::move(header), settings.writer.frames_per_file, settings.json, access};
    if (writer.other_parts() == nullptr) return record;
    record.ranks = writer.other_parts()->ranks();
    record.frames_per_file = std::min(record.frames_per_file, most_rows_over_parts);
    return record;
}

}  // namespace

SeriesWriter::SeriesWriter(Writer& writer, HeaderPtr header, const Settings& settings, LayoutPtr layout, Agreed agreed,
                           Listener listener)
    : writer_{writer},
      record_{record_for(writer, std::move(header), settings, agreed.access)},
      layout_{std::move(layout)},
      index_{settings.analysis.index},
      reservation_{std::move(agreed.reservation)},
      frames_{writer,
              record_,
              {[this] { return paths(); }, std::move(listener.flushed), std::move(listener.file_closed),
               [this](Stake stake, const std::string& error) { note_failure(stake, error); }}} {
    if (record_.frames_per_file < settings.writer.frames_per_file &&
        record_.header->frame_count.value_or(max_frames_per_series) > record_.frames_per_file) {
        remarks_.push_back(
            fmt::format("with several ranks a data file has at most {} frames", record_.frames_per_file));
    }
    // A failure here is not yet the series': whatever needs the files next tries again, and reports it.
    writer_.naming_thread_.post([this, ticket = naming_.add()] { claim_.get([&] { return claim(); }); });
}

SeriesWriter::~SeriesWriter() {
    naming_.wait();
    result_tasks_.wait();
}

const SeriesPaths& SeriesWriter::paths() {
    naming_.wait();
    return claim_.get([&] { return claim(); }).paths;
}

Claim SeriesWriter::claim() {
    const SeriesHeader& header = *record_.header;
    const std::string name = header.name.empty() ? fmt::format("series_{}", header.key.id) : header.name;
    const uint64_t data_files = record_.files_for(header.frame_count.value_or(max_frames_per_series));
    const DiskWatch::Busy busy{writer_.watch_, "creating files in", writer_.directory()};
    std::optional<Claim> reserved = reservation_ ? reservation_->take(data_files) : std::nullopt;
    Claim claim = reserved ? std::move(*reserved) : claim_name(writer_.directory(), name, data_files, record_.access);
    try {
        claim.record.write_at(0, encode_record(record_));
        claim.record.sync();
        StoredSeries nothing_yet;
        nothing_yet.format.type = header.pixel_type.value_or(nothing_yet.format.type);
        SeriesReport report;
        report.expected = header.frame_count;
        report.warnings = header.warnings;
        write_master(record_, claim.paths, nothing_yet, {}, report);
    } catch (const Error&) {
        remove_journals(claim.paths, 0);
        throw;
    }
    const std::lock_guard lock{mutex_};
    master_file_ = claim.paths.master();
    // Detectors reuse their series numbers, so that is nothing to remark on.
    if (header.name.empty() || claim.remark.empty()) return claim;
    remarks_.push_back(claim.remark);
    writer_.problems_.warn("name", fmt::format("series {}: {}", header.key.id, claim.remark));
    return claim;
}

void SeriesWriter::attempt(const std::function<void()>& work) {
    try {
        work();
    } catch (const std::exception& error) {
        note_failure(Stake::other, error.what());
    }
}

void SeriesWriter::note_failure(Stake stake, const std::string& error) {
    const std::lock_guard lock{mutex_};
    frames_failed_ = frames_failed_ || stake != Stake::other;
    if (stake == Stake::flush) flush_failure_ = error;
    if (!error_.empty()) return;
    error_ = error;
    writer_.problems_.raise("storage", fmt::format("series {}: {}", record_.header->key.id, error));
}

ResultsFile& SeriesWriter::results_file() {
    if (results_) return *results_;
    return results_.emplace(paths().results(), record_.access, *layout_,
                            record_.header->frame_count.value_or(max_frames_per_series), motion_of(*record_.header));
}

CrystalFiles& SeriesWriter::crystal_files() {
    return crystal_files_ ? *crystal_files_ : crystal_files_.emplace(paths(), record_.header, index_, *layout_);
}

void SeriesWriter::add_to_results(const std::function<void(ResultsFile&)>& add) {
    // An HDF5 file cannot be trusted after a failed write, so the first failure is the last attempt.
    if (std::exchange(results_failed_, true)) return;
    attempt([&] {
        ResultsFile& file = results_file();
        const DiskWatch::Busy busy{writer_.watch_, "writing", file.path()};
        const uint64_t before = file.size();
        add(file);
        writer_.write_back(file.path(), before, file.size());
        results_failed_ = false;
    });
}

void SeriesWriter::add_to_exports(const FrameResult& result) {
    if (!result.layout || !result.layout->find_if_any("indexed")) return;
    attempt([&] {
        CrystalFiles& files = crystal_files();
        const DiskWatch::Busy busy{writer_.watch_, "writing", files.path()};
        const uint64_t before = files.size();
        files.add(result);
        writer_.write_back(files.path(), before, files.size());
    });
}

void SeriesWriter::write(const ResultPtr& result) {
    const auto add = [this, result, ticket = result_tasks_.add()] {
        add_to_results([&](ResultsFile& file) { file.add(result); });
        add_to_exports(*result);
    };
    writer_.results_thread_.post(add, result->footprint());
}

void SeriesWriter::write(std::vector<Reflection> sums) {
    const size_t bytes = sums.size() * sizeof(Reflection);
    auto add = [this, sums = std::move(sums), ticket = result_tasks_.add()] {
        add_to_results([&](ResultsFile& file) { file.add(sums); });
    };
    writer_.results_thread_.post(std::move(add), bytes);
}

void SeriesWriter::amend(std::vector<ResultPtr> rows) {
    size_t bytes = 0;
    for (const ResultPtr& row : rows) bytes += row->footprint();
    auto add = [this, rows = std::move(rows), ticket = result_tasks_.add()] {
        add_to_results([&](ResultsFile& file) { file.amend(rows); });
    };
    writer_.results_thread_.post(std::move(add), bytes);
}

std::vector<std::string> SeriesWriter::export_average(const saxs::Reduced& average) {
    std::vector<std::string> warnings;
    attempt([&] {
        const DiskWatch::Busy busy{writer_.watch_, "writing", paths().cansas()};
        warnings = export_curve(paths(), *record_.header, average);
    });
    return warnings;
}

void SeriesWriter::put_master(const std::vector<std::string>& result_groups, const SeriesReport& report) {
    const DiskWatch::Busy busy{writer_.watch_, "writing", paths().master()};
    write_master(record_, paths(), stored_, result_groups, report);
    const std::lock_guard lock{mutex_};
    readable_ = readable_ || !frames_failed_;
}

void SeriesWriter::write_interim_master(const SeriesReport& report) {
    attempt([&] { put_master({}, report); });
}

std::vector<std::string> SeriesWriter::close_results(SeriesReport& report, const std::vector<SeriesResult>& of_series) {
    std::vector<std::string> result_groups;
    if (!results_failed_) {
        attempt([&] {
            const DiskWatch::Busy busy{writer_.watch_, "closing", paths().results()};
            for (const SeriesResult& result : of_series) results_file().add(result);
            if (report.sweep) {
                for (const SeriesResult& result : results_of(*report.sweep)) results_file().add(result);
            }
            result_groups = results_file().close(stored_.rows, report);
        });
    }
    results_.reset();
    if (!crystal_files_ && !report.sweep) return result_groups;
    attempt([&] {
        const DiskWatch::Busy busy{writer_.watch_, "writing the exports of", paths().master()};
        const std::optional<SweepModel> model = report.sweep ? report.sweep->model : std::nullopt;
        std::ranges::move(crystal_files().close(stored_.rows, result_groups, model),
                          std::back_inserter(report.warnings));
    });
    return result_groups;
}

void SeriesWriter::close(SeriesReport& report, const std::vector<SeriesResult>& of_series) {
    result_tasks_.wait();
    const std::vector<std::string> result_groups = close_results(report, of_series);
    report.missing = unite(report.missing, stored_.frames.gaps(stored_.rows));
    const auto settle = [&] {
        describe(report);
        if (!report.error.empty()) report.verdict = Verdict::failed;
    };
    settle();
    attempt([&] {
        put_master(result_groups, report);
        // The journals of a failed series stay, so that its files can be finished once the fault is mended.
        if (report.error.empty()) remove_journals(paths(), stored_.file_sealed.size(), record_.ranks);
    });
    settle();
    if (report.error.empty()) {
        writer_.problems_.clear("storage");
        return;
    }
    // If there is room for it, recovery is told what the journals cannot know.
    SeriesRecord closed = record_;
    closed.files_with_frames = frames_.files_with_frames();
    closed.unusable = report.unusable;
    closed.result_groups = result_groups;
    closed.analysed = result_groups.empty() ? 0 : report.analysed;
    closed.flush_failure = flush_failure_;  // no other thread is left to change it
    attempt([&] {
        writer_.alarms_.note_unfinished(paths());
        replace_file(paths().record(), encode_record(closed), record_.access);
    });
}

void SeriesWriter::describe(SeriesReport& report) const {
    report.written = frames_.written();
    const FlushCount flushed = frames_.flushed();
    report.flushed = flushed.frames;
    report.flushed_below = flushed.below;
    const std::lock_guard lock{mutex_};
    for (const std::string& remark : remarks_) {
        if (std::ranges::count(report.warnings, remark) == 0) report.warnings.push_back(remark);
    }
    report.stored = readable_;
    report.master_file = master_file_;
    report.error = error_;
}

}  // namespace beambroker
