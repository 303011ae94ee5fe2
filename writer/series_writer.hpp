#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "core/lazy.hpp"
#include "core/pending_work.hpp"
#include "core/report.hpp"
#include "writer/assemble.hpp"
#include "writer/data_file.hpp"
#include "writer/results_file.hpp"
#include "writer/writer.hpp"

namespace beambroker {

/// The files of one series. Nothing here throws: a storage failure is noted, later frames are still tried, and the
/// verdict is `failed`.
class SeriesWriter {
public:
    /// Starts on the first master, without waiting for it.
    SeriesWriter(Writer& writer, HeaderPtr header, const Settings& settings, LayoutPtr layout);
    ~SeriesWriter();
    SeriesWriter(const SeriesWriter&) = delete;
    SeriesWriter& operator=(const SeriesWriter&) = delete;

    // These two never wait.
    void write(const FramePtr& frame);
    void keep_aside(const SharedBytes& message, const std::string& reason);
    /// Waits while the queue of results is full.
    void write(const ResultPtr& result);

    /// After the last frame: waits for the lanes, and seals the data files with `rows` rows in all.
    void store(uint64_t rows);
    /// After `store`: a master with the frames but no results, for when those will take a while.
    void write_interim_master(const SeriesReport& report);
    /// After `store` and the last result: closes the results, writes the last master, and completes `report`.
    void close(SeriesReport& report, const std::vector<SeriesResult>& of_series = {});

    /// Fills in what the writer knows so far.
    void describe(SeriesReport& report) const;

private:
    /// A lane's share of the series; only that lane touches it.
    struct LaneFiles {
        std::map<uint64_t, DataFile> unsealed;
        std::vector<uint64_t> open;  ///< those that hold descriptors, the least recently used first
    };

    const SeriesPaths& paths();
    Claim claim();
    size_t lane_of(uint64_t file) const { return (first_lane_ + file) % lanes_.size(); }
    DataFile& data_file(uint64_t index);
    void save(const Frame& frame);
    ResultsFile& results_file();
    void attempt(const std::function<void()>& work);
    void note_failure(const std::string& error);

    Writer& writer_;
    const SeriesRecord record_;
    const LayoutPtr layout_;
    const size_t first_lane_;
    Lazy<Claim> claim_;
    std::vector<LaneFiles> lanes_;
    std::optional<AsideFile> rejected_;  // the first lane's
    std::optional<ResultsFile> results_;
    bool results_failed_ = false;
    StoredSeries stored_;
    PendingWork naming_;
    PendingWork frame_tasks_;
    PendingWork result_tasks_;
    std::atomic<uint64_t> written_ = 0;

    mutable std::mutex mutex_;
    std::string master_file_;
    std::string error_;
};

}  // namespace beambroker
