#include "writer/flush_ledger.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace beambroker {

void FlushLedger::note_written(const SeriesPaths& paths, uint64_t file, uint64_t frame_id, bool vetoed) {
    const std::lock_guard lock{mutex_};
    if (!paths_) paths_ = paths;
    unflushed_[file].frames.push_back(frame_id);
    unflushed_[file].vetoed += vetoed ? 1 : 0;
}

void FlushLedger::note_sealed(uint64_t file) {
    const std::lock_guard lock{mutex_};
    if (const auto found = unflushed_.find(file); found != unflushed_.end()) found->second.sealed = true;
}

void FlushLedger::note_failed(uint64_t file) {
    const std::lock_guard lock{mutex_};
    failed_.insert(file);
}

bool FlushLedger::has_failed(uint64_t file) const {
    const std::lock_guard lock{mutex_};
    return failed_.contains(file);
}

void FlushLedger::flush() {
    const std::lock_guard flushing{flushing_mutex_};
    if (!stopped_) flush_unflushed();
}

void FlushLedger::stop() {
    const std::lock_guard flushing{flushing_mutex_};
    stopped_ = true;
}

void FlushLedger::finish(const std::vector<bool>& file_sealed) {
    for (uint64_t file = 0; file < file_sealed.size(); ++file) {
        file_sealed[file] ? note_sealed(file) : note_failed(file);
    }
    const std::lock_guard flushing{flushing_mutex_};
    flush_unflushed();
}

bool FlushLedger::try_sync(const Path& path) {
    try {
        const DiskWatch::Busy busy{watch_, "flushing", path};
        File::open_for_reading(path).sync();
        return true;
    } catch (const Error& error) {
        listener_.failed(error.what());
        return false;
    }
}

void FlushLedger::flush_unflushed() {
    std::unique_lock lock{mutex_};
    std::map<uint64_t, Unflushed> batch = std::exchange(unflushed_, {});
    if (batch.empty()) return;
    const SeriesPaths paths = *paths_;
    lock.unlock();

    std::set<uint64_t> named;
    for (const auto& [file, unflushed] : batch) {
        if (!unflushed.sealed && !(try_sync(paths.data(file)) && try_sync(paths.journal(file)))) note_failed(file);
        named.insert(file);
    }
    if (!std::ranges::includes(named_, named) && !try_sync(paths.directory)) return;
    named_ = std::move(named);

    lock.lock();
    std::erase_if(batch, [&](const auto& entry) { return failed_.contains(entry.first); });
    lock.unlock();
    if (batch.empty()) return;
    Batch flushed;
    for (const auto& [file, unflushed] : batch) {
        flushed.frames.insert(flushed.frames.end(), unflushed.frames.begin(), unflushed.frames.end());
        flushed.vetoed += unflushed.vetoed;
    }
    listener_.flushed(flushed);
}

}  // namespace beambroker
