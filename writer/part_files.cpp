#include "writer/part_files.hpp"

#include "core/error.hpp"
#include "core/identity.hpp"

namespace beambroker {
namespace {

constexpr size_t open_files_per_lane = 4;

}  // namespace

PartFiles::PartFiles(Writer& writer, SeriesRecord record, size_t rank, Listener listener)
    : writer_{writer},
      record_{std::move(record)},
      rank_{rank},
      first_lane_{writer.series_count_++},
      listener_{std::move(listener)},
      ledger_{std::make_shared<FlushLedger>(
          writer.watch_,
          FlushLedger::Listener{listener_.flushed,
                                [this](const std::string& error) { listener_.failed(Stake::flush, error); }})},
      lanes_(writer.lanes_.size()) {
    writer_.flush_regularly(ledger_);
}

PartFiles::~PartFiles() {
    drain();
}

const SeriesPaths& PartFiles::paths() {
    const std::lock_guard lock{paths_mutex_};
    if (paths_) return *paths_;
    SeriesPaths paths = listener_.paths().part(rank_, record_.ranks);
    if (rank_ > 0) {
        // The record's lock ends with rank 0, which this rank can outlive.
        lock_ = File::try_create(paths.lock(), paths.access);
        if (!lock_) lock_ = File::open_for_update(paths.lock());
        lock_->try_lock();
        lock_->write_at(0, bytes_of(host_name()));
        heartbeat_ = writer_.heartbeat_.add(paths.lock());
    }
    return paths_.emplace(std::move(paths));
}

void PartFiles::attempt(Stake stake, const std::function<void()>& work) const {
    try {
        work();
    } catch (const FlushFailure& error) {
        listener_.failed(Stake::flush, error.what());
    } catch (const std::exception& error) {
        listener_.failed(stake, error.what());
    }
}

void PartFiles::post(uint64_t file, std::function<void()> work, size_t bytes) {
    writer_.lanes_[lane_of(file)]->post([work = std::move(work), ticket = tasks_.add()] { work(); }, bytes);
}

void PartFiles::write(const FramePtr& frame, bool vetoed) {
    const auto work = [this, frame, vetoed] { attempt(Stake::frames, [&] { save(*frame, vetoed); }); };
    post(frame->id / record_.frames_per_file, work, frame->footprint());
}

DataFile& PartFiles::data_file(uint64_t index) {
    LaneFiles& lane = lanes_[lane_of(index)];
    const size_t channels = record_.has_data_files() ? record_.header->channels.size() : 0;
    DataFile& file = lane.unsealed.try_emplace(index, paths(), index, channels).first->second;
    std::erase(lane.open, index);
    if (lane.open.size() == open_files_per_lane) {
        lane.unsealed.at(lane.open.front()).release();
        lane.open.erase(lane.open.begin());
    }
    lane.open.push_back(index);
    return file;
}

void PartFiles::save(const Frame& frame, bool vetoed) {
    const uint64_t index = frame.id / record_.frames_per_file;
    uint64_t in_file = 0;
    try {
        DataFile& file = data_file(index);
        const uint64_t before = file.size();
        const DiskWatch::Busy busy{writer_.watch_, "writing", file.path()};
        file.append(frame, vetoed);
        writer_.write_back_(file.path(), before, file.size());
        in_file = file.frame_count();
    } catch (const Error& error) {
        // The fault may be that file's alone.
        const std::string reason = fmt::format("frame {} of series {}: {}", frame.id, frame.series.id, error.what());
        if (frame.message.size() > 0) writer_.keep_stray(frame.message, reason);
        throw;
    }
    listener_.written(frame.id, vetoed);
    if (record_.has_data_files()) ledger_->note_written(paths(), index, frame.id, vetoed);
    if (!vetoed) {
        ++writer_.frames_written_;
        for (const EncodedImage& image : frame.images) writer_.bytes_written_ += image.chunk.size();
    }
    if (record_.ranks > 1 || in_file < record_.rows_in_full(index)) return;
    seal_now(index, in_file, {frame.images.front().type, frame.images.front().encoding});
}

void PartFiles::seal(uint64_t file, uint64_t rows, const StoredFormat& format) {
    post(file, [this, file, rows, format] { seal_now(file, rows, format); });
}

void PartFiles::seal_now(uint64_t index, uint64_t rows, const StoredFormat& format) {
    LaneFiles& lane = lanes_[lane_of(index)];
    SeriesRecord record = record_;
    std::erase(lane.open, index);
    if (const auto file = lane.unsealed.extract(index); file && file.mapped().frame_count() > 0) {
        record.files_with_frames = {{record.file_number(index, rank_), record.file_number(index, rank_)}};
    }
    bool sealed = false;
    attempt(Stake::frames, [&] {
        const DiskWatch::Busy busy{writer_.watch_, "closing", paths().data(index)};
        seal_data_file(record, paths(), index, rows, format);
        sealed = true;
    });
    sealed ? ledger_->note_sealed(index) : ledger_->note_failed(index);
    listener_.sealed(index, !ledger_->has_failed(index));
}

void PartFiles::keep(Aside where, const RawMessage& message, const std::string& reason) {
    const auto append = [this, where, message, reason] {
        try {
            std::optional<AsideFile>& file = where == Aside::rejected ? rejected_ : extra_;
            const Path path = where == Aside::rejected ? paths().rejected() : paths().extra();
            const DiskWatch::Busy busy{writer_.watch_, "writing", path};
            if (!file) file.emplace(File::create(path, record_.access));
            file->append(message, reason);
            writer_.flush_soon(path);
        } catch (const Error& error) {
            writer_.keep_stray(message, fmt::format("series {}, {}: {}", record_.header->key.id, reason, error.what()));
            throw;
        }
    };
    post(0, [this, append] { attempt(Stake::other, append); }, message.size());
}

void PartFiles::drain() {
    tasks_.wait();
    ledger_->stop();
    for (LaneFiles& lane : lanes_) {
        for (const uint64_t index : std::exchange(lane.open, {})) lane.unsealed.at(index).release();
    }
}

void PartFiles::settle(const std::vector<bool>& file_sealed) {
    ledger_->finish(file_sealed);
    attempt(Stake::frames, [&] {
        if (rejected_) rejected_->sync();
        if (extra_) extra_->sync();
    });
    rejected_.reset();
    extra_.reset();
}

void PartFiles::finish(uint64_t rows, const StoredFormat& format, PendingWork::Ticket /*ticket*/) {
    drain();
    for (LaneFiles& lane : lanes_) {
        while (!lane.unsealed.empty()) {
            const uint64_t index = lane.unsealed.begin()->first;
            seal_now(index, record_.rows_in(index, rows), format);
        }
    }
    settle({});
    const std::lock_guard lock{paths_mutex_};
    if (lock_) try_remove(lock_->path());
    lock_.reset();
}

}  // namespace beambroker
