#include "writer/frame_store.hpp"

#include "core/error.hpp"

namespace beambroker {

FrameStore::FrameStore(Writer& writer, SeriesRecord record, Listener listener)
    : writer_{writer},
      record_{std::move(record)},
      listener_{std::move(listener)},
      own_{writer, record_, 0, listener_for(0)} {
    others_.reserve(record_.ranks - 1);
    for (size_t rank = 1; rank < record_.ranks; ++rank) {
        others_.push_back(writer.other_parts()->open(rank, record_, listener_for(rank)));
    }
}

FrameStore::~FrameStore() {
    const std::lock_guard lock{mutex_};
    closing_ = true;
}

Part::Listener FrameStore::listener_for(size_t rank) {
    const auto failed = [this, rank](Part::Stake stake, const std::string& error) {
        listener_.failed(stake, rank == 0 ? error : fmt::format("rank {}: {}", rank, error));
    };
    return {listener_.paths, [this, rank](uint64_t id, bool vetoed) { note_written(rank, id, vetoed); },
            [this](const FlushLedger::Batch& batch) { note_flushed(batch); },
            [this](uint64_t file, bool whole) { note_sealed(file, whole); }, failed};
}

void FrameStore::write(const FramePtr& frame, bool vetoed) {
    if (!others_.empty()) {
        const std::lock_guard lock{mutex_};
        format_ = {frame->images.front().type, frame->images.front().encoding};
    }
    part_with(frame->message).write(frame, vetoed);
}

void FrameStore::keep(Part::Aside where, const RawMessage& message, const std::string& reason) {
    part_with(message).keep(where, message, reason);
}

void FrameStore::note_written(size_t rank, uint64_t id, bool vetoed) {
    ++(vetoed ? vetoed_ : written_);
    const uint64_t file = id / record_.frames_per_file;
    const std::lock_guard lock{mutex_};
    with_frames_.insert(record_.file_number(file, rank));
    if (record_.ranks == 1) return;

    Filling& filling = filling_[file];
    filling.ranks.insert(rank);
    if (++filling.frames < record_.rows_in_full(file) || closing_) return;
    filling.unsealed = filling.ranks.size();
    for (const size_t with_part : filling.ranks) part(with_part).seal(file, filling.frames, format_);
}

void FrameStore::note_sealed(uint64_t file, bool whole) {
    std::unique_lock lock{mutex_};
    if (!whole) settled_.insert(file);
    if (record_.ranks == 1) {
        lock.unlock();
        announce_closed(own_.paths(), file, record_.rows_in_full(file));
    } else if (!closing_ && --filling_.at(file).unsealed == 0) {
        filling_.erase(file);
        own_.post(file, [this, file, format = format_] { join(file, format); });
    }
}

void FrameStore::join(uint64_t file, const StoredFormat& format) try {
    const SeriesPaths paths = listener_.paths();
    const DiskWatch::Busy busy{writer_.watch(), "closing", paths.data(file)};
    const SealedFile sealed = assemble_file(record_, paths, file, record_.rows_in_full(file), format);
    report(sealed.error, sealed.flush_failure);
    if (sealed.error.empty()) announce_closed(paths, file, record_.rows_in_full(file));
} catch (const std::exception& error) {
    report(error.what(), "");
}

void FrameStore::report(const std::string& error, const std::string& flush_failure) const {
    if (!error.empty()) listener_.failed(Part::Stake::frames, error);
    if (!flush_failure.empty()) listener_.failed(Part::Stake::flush, flush_failure);
}

void FrameStore::announce_closed(const SeriesPaths& paths, uint64_t file, uint64_t rows) {
    if (!record_.has_data_files()) return;
    if (const std::lock_guard lock{mutex_}; !settled_.insert(file) || own_.has_failed(file)) return;
    listener_.file_closed(paths.data(file), {record_.first_row(file), record_.first_row(file) + rows - 1});
}

void FrameStore::note_flushed(const FlushLedger::Batch& batch) {
    const std::lock_guard announcing{flushed_mutex_};
    for (const uint64_t id : batch.frames) flushed_.insert(id);
    flushed_vetoed_ += batch.vetoed;
    FlushCount count{flushed_.size() - flushed_vetoed_, flushed().below};
    while (flushed_.contains(count.below)) ++count.below;
    {
        const std::lock_guard lock{mutex_};
        flush_count_ = count;
    }
    listener_.flushed(count);
}

StoredSeries FrameStore::store(uint64_t rows) {
    if (others_.empty()) {
        own_.drain();
    } else {
        std::unique_lock lock{mutex_};
        closing_ = true;
        const StoredFormat format = format_;
        lock.unlock();
        PendingWork finishing;
        for (size_t rank = record_.ranks; rank-- > 0;) part(rank).finish(rows, format, finishing.add());
        finishing.wait();
    }
    SeriesRecord record = record_;
    record.files_with_frames = files_with_frames();
    StoredSeries stored{.rows = rows};  // all missing, unless what follows finds otherwise
    try {
        const SeriesPaths paths = listener_.paths();
        const DiskWatch::Busy busy{writer_.watch(), "closing the data files of", paths.master()};
        stored = assemble_series(record, paths, record_.files_for(rows), rows);
        report(stored.error, stored.flush_failure);
        if (const uint64_t before = written_.exchange(stored.with_pixels()) + vetoed_; before > stored.frames.size()) {
            report(fmt::format("the journals of {} list only {} of the {} frames that were written",
                               paths.master().string(), stored.frames.size(), before),
                   "");
        }
        if (others_.empty()) own_.settle(stored.file_sealed);
        for (uint64_t file = 0; file < stored.file_sealed.size(); ++file) {
            if (!stored.faulty_files.contains(file)) announce_closed(paths, file, record_.rows_in(file, stored.rows));
        }
    } catch (const std::exception& error) {
        report(error.what(), "");
    }
    return stored;
}

FlushCount FrameStore::flushed() const {
    const std::lock_guard lock{mutex_};
    return flush_count_;
}

std::vector<Range> FrameStore::files_with_frames() const {
    const std::lock_guard lock{mutex_};
    return with_frames_.ranges();
}

}  // namespace beambroker
