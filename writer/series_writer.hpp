#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "core/lazy.hpp"
#include "core/pending_work.hpp"
#include "core/report.hpp"
#include "writer/assemble.hpp"
#include "writer/claim.hpp"
#include "writer/crystal_files.hpp"
#include "writer/data_file.hpp"
#include "writer/frame_reader.hpp"
#include "writer/results_file.hpp"
#include "writer/writer.hpp"

namespace beambroker {

/// The files of one series. Nothing here throws: a storage failure is noted, later frames are still tried, and the
/// verdict is `failed`.
class SeriesWriter {
public:
    /// What was agreed before the series began.
    struct Agreed {
        FileAccess access;
        std::shared_ptr<Reservation> reservation;  ///< or null
    };
    /// Called from the writer's threads, and must not wait.
    struct Listener {
        std::function<void(FlushLedger::Count)> flushed;
        /// The file is whole, and is never written again. `rows` are its rows in the series.
        std::function<void(const Path&, Range rows)> file_closed;
    };

    /// Starts on the first master, without waiting for it.
    SeriesWriter(Writer& writer, HeaderPtr header, const Settings& settings, LayoutPtr layout, Agreed agreed,
                 Listener listener);
    ~SeriesWriter();
    SeriesWriter(const SeriesWriter&) = delete;
    SeriesWriter& operator=(const SeriesWriter&) = delete;

    // These four never wait.
    void write(const FramePtr& frame) { post(frame, false); }
    /// Records that the frame came, and when, but not its pixels.
    void write_vetoed(const FramePtr& frame) { post(frame, true); }
    void keep_aside(const RawMessage& message, const std::string& reason);
    void keep_extra(const RawMessage& message, const std::string& kind);
    // These three wait while the queue of results is full.
    void write(const ResultPtr& result);
    /// Reflections of a rotation series that have all their parts.
    void write(std::vector<Reflection> sums);
    /// Further columns for frames.
    void amend(std::vector<ResultPtr> rows);

    /// For any thread, and of use until `close`. It finds a frame once its lane has written it, and all after `store`.
    /// Unlike the rest, this waits for the series' name, and throws if its files cannot be created.
    FrameReader frame_reader() { return {record_, paths()}; }

    /// After the last frame: waits for the lanes, and seals the data files with `rows` rows in all.
    void store(uint64_t rows);
    /// After `store`: a master with the frames but no results, for when those will take a while.
    void write_interim_master(const SeriesReport& report);
    /// Before `close`. It gives the warnings.
    std::vector<std::string> export_average(const saxs::Reduced& average);
    /// After `store` and the last result: closes the results, with those of the report's sweep, writes the exports
    /// and the last master, and completes `report`.
    void close(SeriesReport& report, const std::vector<SeriesResult>& of_series = {});

    /// Fills in what the writer knows so far.
    void describe(SeriesReport& report) const;

private:
    /// A lane's share of the series; only that lane touches it.
    struct LaneFiles {
        std::map<uint64_t, DataFile> unsealed;
        std::vector<uint64_t> open;  ///< those that hold descriptors, the least recently used first
        std::set<uint64_t> closed;
        std::set<uint64_t> with_frames;
    };

    const SeriesPaths& paths();
    Claim claim();
    size_t lane_of(uint64_t file) const { return (first_lane_ + file) % lanes_.size(); }
    DataFile& data_file(uint64_t index);
    void post(const FramePtr& frame, bool vetoed);
    void save(const Frame& frame, bool vetoed);
    void seal(uint64_t index, uint64_t rows, const StoredFormat& format);
    void announce_closed(uint64_t index, uint64_t rows);
    void keep(std::optional<AsideFile>& file, Path (SeriesPaths::*path)() const, const RawMessage& message,
              const std::string& reason);
    void put_master(const std::vector<std::string>& result_groups, const SeriesReport& report);
    ResultsFile& results_file();
    CrystalFiles& crystal_files();
    void add_to_results(const std::function<void(ResultsFile&)>& add);
    void add_to_exports(const FrameResult& result);
    std::vector<std::string> close_results(SeriesReport& report, const std::vector<SeriesResult>& of_series);
    /// What a failure puts in doubt.
    enum class Stake { frames, other };
    void attempt(Stake stake, const std::function<void()>& work);
    void note_failure(Stake stake, const std::string& error);
    void note_flush_failure(const std::string& error);

    Writer& writer_;
    const SeriesRecord record_;
    const LayoutPtr layout_;
    const IndexSettings index_;
    const size_t first_lane_;
    const Listener listener_;
    const std::shared_ptr<FlushLedger> ledger_;
    std::shared_ptr<Reservation> reservation_;
    Lazy<Claim> claim_;
    std::vector<LaneFiles> lanes_;
    std::optional<AsideFile> rejected_;  // these two are the first lane's
    std::optional<AsideFile> extra_;
    std::optional<ResultsFile> results_;
    bool results_failed_ = false;
    std::optional<CrystalFiles> crystal_files_;
    SeriesRecord closed_record_;
    StoredSeries stored_;
    PendingWork naming_;
    PendingWork frame_tasks_;
    PendingWork result_tasks_;
    std::atomic<uint64_t> written_ = 0;
    std::atomic<uint64_t> vetoed_ = 0;

    mutable std::mutex mutex_;
    std::string master_file_;
    std::string naming_remark_;
    std::string error_;
    std::string flush_failure_;
    bool frames_failed_ = false;
    bool readable_ = false;
};

}  // namespace beambroker
