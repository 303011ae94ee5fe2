#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "writer/data_file.hpp"
#include "writer/part.hpp"
#include "writer/writer.hpp"

namespace beambroker {

/// The part that this process writes. If it is the only one, it seals each file as that fills.
class PartFiles final : public Part {
public:
    PartFiles(Writer& writer, SeriesRecord record, size_t rank, Listener listener);
    ~PartFiles() override;

    void write(const FramePtr& frame, bool vetoed) override;
    void keep(Aside where, const RawMessage& message, const std::string& reason) override;
    void seal(uint64_t file, uint64_t rows, const StoredFormat& format) override;
    void finish(uint64_t rows, const StoredFormat& format, PendingWork::Ticket ticket) override;

    /// Has that file's lane do the work, after what it has been given.
    void post(uint64_t file, std::function<void()> work, size_t bytes = 0);
    // In place of `finish`, for a caller that seals what is left between the two.
    void drain();
    void settle(const std::vector<bool>& file_sealed);
    bool has_failed(uint64_t file) const { return ledger_->has_failed(file); }

    /// It may wait and throw, as the listener's does.
    const SeriesPaths& paths();

private:
    /// A lane's share; only that lane touches it.
    struct LaneFiles {
        std::map<uint64_t, DataFile> unsealed;
        std::vector<uint64_t> open;  ///< those that hold descriptors, the least recently used first
    };

    size_t lane_of(uint64_t file) const { return (first_lane_ + file) % lanes_.size(); }
    DataFile& data_file(uint64_t index);
    void save(const Frame& frame, bool vetoed);
    void seal_now(uint64_t index, uint64_t rows, const StoredFormat& format);
    void attempt(Stake stake, const std::function<void()>& work) const;

    Writer& writer_;
    const SeriesRecord record_;
    const size_t rank_;
    const size_t first_lane_;
    const Listener listener_;
    const std::shared_ptr<FlushLedger> ledger_;
    std::vector<LaneFiles> lanes_;
    std::optional<AsideFile> rejected_;  // these two are the first lane's
    std::optional<AsideFile> extra_;
    PendingWork tasks_;

    std::mutex paths_mutex_;
    std::optional<SeriesPaths> paths_;
    std::optional<File> lock_;
    Heartbeat::Beat heartbeat_;
};

}  // namespace beambroker
