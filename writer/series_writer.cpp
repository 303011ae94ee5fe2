#include "writer/series_writer.hpp"

#include "core/error.hpp"
#include "writer/curve_export.hpp"
#include "writer/master.hpp"
#include "writer/sweep_results.hpp"

namespace beambroker {
namespace {

constexpr size_t open_files_per_lane = 4;

}  // namespace

SeriesWriter::SeriesWriter(Writer& writer, HeaderPtr header, const Settings& settings, LayoutPtr layout, Agreed agreed,
                           Listener listener)
    : writer_{writer},
      record_{std::move(header), settings.writer.frames_per_file, settings.json, agreed.access},
      layout_{std::move(layout)},
      index_{settings.analysis.index},
      first_lane_{writer.series_count_++},
      listener_{std::move(listener)},
      ledger_{std::make_shared<FlushLedger>(
          writer.watch_,
          FlushLedger::Listener{listener_.flushed, [this](const std::string& error) { note_flush_failure(error); }})},
      reservation_{std::move(agreed.reservation)},
      lanes_(writer.lanes_.size()) {
    writer_.flush_regularly(ledger_);
    // A failure here is not yet the series': whatever needs the files next tries again, and reports it.
    writer_.naming_thread_.post([this, ticket = naming_.add()] { claim_.get([&] { return claim(); }); });
}

SeriesWriter::~SeriesWriter() {
    naming_.wait();
    frame_tasks_.wait();
    result_tasks_.wait();
    ledger_->stop();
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
    naming_remark_ = claim.remark;
    writer_.problems_.warn("name", fmt::format("series {}: {}", header.key.id, claim.remark));
    return claim;
}

void SeriesWriter::attempt(Stake stake, const std::function<void()>& work) {
    try {
        work();
    } catch (const std::exception& error) {
        note_failure(stake, error.what());
    }
}

void SeriesWriter::note_flush_failure(const std::string& error) {
    note_failure(Stake::frames, error);
    const std::lock_guard lock{mutex_};
    flush_failure_ = error;
}

void SeriesWriter::note_failure(Stake stake, const std::string& error) {
    const std::lock_guard lock{mutex_};
    frames_failed_ = frames_failed_ || stake == Stake::frames;
    if (!error_.empty()) return;
    error_ = error;
    writer_.problems_.raise("storage", fmt::format("series {}: {}", record_.header->key.id, error));
}

void SeriesWriter::post(const FramePtr& frame, bool vetoed) {
    writer_.lanes_[lane_of(frame->id / record_.frames_per_file)]->post(
        [this, frame, vetoed, ticket = frame_tasks_.add()] { attempt(Stake::frames, [&] { save(*frame, vetoed); }); },
        frame->footprint());
}

DataFile& SeriesWriter::data_file(uint64_t index) {
    LaneFiles& lane = lanes_[lane_of(index)];
    DataFile& file = lane.unsealed.try_emplace(index, paths(), index, record_.header->channels.size()).first->second;
    std::erase(lane.open, index);
    if (lane.open.size() == open_files_per_lane) {
        lane.unsealed.at(lane.open.front()).release();
        lane.open.erase(lane.open.begin());
    }
    lane.open.push_back(index);
    return file;
}

void SeriesWriter::save(const Frame& frame, bool vetoed) {
    const uint64_t index = frame.id / record_.frames_per_file;
    try {
        DataFile& file = data_file(index);
        const uint64_t before = file.size();
        const DiskWatch::Busy busy{writer_.watch_, "writing", file.path()};
        file.append(frame, vetoed);
        writer_.write_back(file.path(), before, file.size());
    } catch (const Error& error) {
        // The fault may be that file's alone.
        const std::string reason = fmt::format("frame {} of series {}: {}", frame.id, frame.series.id, error.what());
        if (frame.message.size() > 0) writer_.keep_stray(frame.message, reason);
        throw;
    }
    ++(vetoed ? vetoed_ : written_);
    ledger_->note_written(paths(), index, frame.id, vetoed);
    if (!vetoed) {
        ++writer_.frames_written_;
        for (const EncodedImage& image : frame.images) writer_.bytes_written_ += image.chunk.size();
    }

    LaneFiles& lane = lanes_[lane_of(index)];
    lane.with_frames.insert(index);
    const uint64_t rows = record_.rows_in(index, record_.header->frame_count.value_or(max_frames_per_series));
    if (lane.unsealed.at(index).frame_count() < rows) return;
    lane.open.pop_back();
    lane.unsealed.erase(index);
    seal(index, rows, {frame.images.front().type, frame.images.front().encoding});
    lane.closed.insert(index);
    announce_closed(index, rows);
}

void SeriesWriter::seal(uint64_t index, uint64_t rows, const StoredFormat& format) {
    const DiskWatch::Busy busy{writer_.watch_, "closing", paths().data(index)};
    try {
        seal_data_file(record_, paths(), index, rows, format);
    } catch (const FlushFailure& error) {
        ledger_->note_failed(index);
        note_flush_failure(error.what());
        throw;
    } catch (const Error&) {
        ledger_->note_failed(index);
        throw;
    }
    ledger_->note_sealed(index);
}

void SeriesWriter::announce_closed(uint64_t index, uint64_t rows) {
    if (ledger_->has_failed(index)) return;
    listener_.file_closed(paths().data(index), {record_.first_row(index), record_.first_row(index) + rows - 1});
}

void SeriesWriter::keep_aside(const RawMessage& message, const std::string& reason) {
    keep(rejected_, &SeriesPaths::rejected, message, reason);
}

void SeriesWriter::keep_extra(const RawMessage& message, const std::string& kind) {
    keep(extra_, &SeriesPaths::extra, message, kind);
}

void SeriesWriter::keep(std::optional<AsideFile>& file, Path (SeriesPaths::*path)() const, const RawMessage& message,
                        const std::string& reason) {
    const auto append = [this, &file, path, message, reason] {
        try {
            const DiskWatch::Busy busy{writer_.watch_, "writing", (paths().*path)()};
            if (!file) file.emplace(File::create((paths().*path)(), record_.access));
            file->append(message, reason);
            writer_.flush_soon(file->path());
        } catch (const Error& error) {
            writer_.keep_stray(message, fmt::format("series {}, {}: {}", record_.header->key.id, reason, error.what()));
            throw;
        }
    };
    writer_.lanes_[lane_of(0)]->post([this, append, ticket = frame_tasks_.add()] { attempt(Stake::other, append); },
                                     message.size());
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
    attempt(Stake::other, [&] {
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
    attempt(Stake::other, [&] {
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
    attempt(Stake::other, [&] {
        const DiskWatch::Busy busy{writer_.watch_, "writing", paths().cansas()};
        warnings = export_curve(paths(), *record_.header, average);
    });
    return warnings;
}

void SeriesWriter::store(uint64_t rows) {
    frame_tasks_.wait();
    ledger_->stop();
    std::set<uint64_t> closed;
    RangeSet with_frames;
    for (LaneFiles& lane : lanes_) {
        closed.merge(lane.closed);
        for (const uint64_t index : lane.with_frames) with_frames.insert(index);
    }
    lanes_.clear();
    closed_record_ = record_;
    closed_record_.files_with_frames = with_frames.ranges();
    stored_.rows = rows;  // all missing, unless what follows finds otherwise
    attempt(Stake::frames, [&] {
        const DiskWatch::Busy busy{writer_.watch_, "closing the data files of", paths().master()};
        stored_ = assemble_series(closed_record_, paths(), record_.files_for(rows), rows);
        if (!stored_.error.empty()) note_failure(Stake::frames, stored_.error);
        if (!stored_.flush_failure.empty()) note_flush_failure(stored_.flush_failure);
        if (const uint64_t before = written_.exchange(stored_.with_pixels()) + vetoed_;
            before > stored_.frames.size()) {
            note_failure(Stake::frames,
                         fmt::format("the journals of {} list only {} of the {} frames that were written",
                                     paths().master().string(), stored_.frames.size(), before));
        }
        ledger_->finish(stored_.file_sealed);
        for (uint64_t index = 0; index < stored_.file_sealed.size(); ++index) {
            if (!stored_.file_sealed[index] || closed.contains(index)) continue;
            announce_closed(index, record_.rows_in(index, stored_.rows));
        }
        if (rejected_) rejected_->sync();
        if (extra_) extra_->sync();
    });
    rejected_.reset();
    extra_.reset();
}

void SeriesWriter::put_master(const std::vector<std::string>& result_groups, const SeriesReport& report) {
    const DiskWatch::Busy busy{writer_.watch_, "writing", paths().master()};
    write_master(record_, paths(), stored_, result_groups, report);
    const std::lock_guard lock{mutex_};
    readable_ = readable_ || !frames_failed_;
}

void SeriesWriter::write_interim_master(const SeriesReport& report) {
    attempt(Stake::other, [&] { put_master({}, report); });
}

std::vector<std::string> SeriesWriter::close_results(SeriesReport& report, const std::vector<SeriesResult>& of_series) {
    std::vector<std::string> result_groups;
    if (!results_failed_) {
        attempt(Stake::other, [&] {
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
    attempt(Stake::other, [&] {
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
    attempt(Stake::other, [&] {
        put_master(result_groups, report);
        // The journals of a failed series stay, so that its files can be finished once the fault is mended.
        if (report.error.empty()) remove_journals(paths(), stored_.file_sealed.size());
    });
    settle();
    if (report.error.empty()) {
        writer_.problems_.clear("storage");
        return;
    }
    // If there is room for it, recovery is told what the journals cannot know.
    closed_record_.unusable = report.unusable;
    closed_record_.result_groups = result_groups;
    closed_record_.analysed = result_groups.empty() ? 0 : report.analysed;
    closed_record_.flush_failure = flush_failure_;  // no other thread is left to change it
    attempt(Stake::other, [&] {
        writer_.alarms_.note_unfinished(paths());
        replace_file(paths().record(), encode_record(closed_record_), record_.access);
    });
}

void SeriesWriter::describe(SeriesReport& report) const {
    report.written = written_;
    const FlushLedger::Count flushed = ledger_->count();
    report.flushed = flushed.frames;
    report.flushed_below = flushed.below;
    const std::lock_guard lock{mutex_};
    if (!naming_remark_.empty() && std::ranges::count(report.warnings, naming_remark_) == 0) {
        report.warnings.push_back(naming_remark_);
    }
    report.stored = readable_;
    report.master_file = master_file_;
    report.error = error_;
}

}  // namespace beambroker
