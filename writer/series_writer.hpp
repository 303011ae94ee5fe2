#pragma once

#include <mutex>
#include <optional>

#include "core/lazy.hpp"
#include "core/non_copyable.hpp"
#include "core/pending_work.hpp"
#include "core/report.hpp"
#include "writer/assemble.hpp"
#include "writer/claim.hpp"
#include "writer/frame_store.hpp"
#include "writer/series_results.hpp"
#include "writer/writer.hpp"

namespace beambroker {

/// The files of one series. Nothing here throws: a storage failure is noted, later frames are still tried, and the
/// verdict is `failed`. Results that have to make room for frames are no failure.
class SeriesWriter : NonCopyable {
public:
    /// What was agreed before the series began.
    struct Agreed {
        FileAccess access;
        std::shared_ptr<Reservation> reservation;  ///< or null
    };
    /// Called from the writer's threads, and must not wait.
    struct Listener {
        std::function<void(FlushCount)> flushed;
        /// The file is whole, and is never written again. `rows` are its rows in the series.
        std::function<void(const Path&, Range rows)> file_closed;
    };

    /// Starts on the first master, without waiting for it.
    SeriesWriter(Writer& writer, HeaderPtr header, const Settings& settings, LayoutPtr layout, Agreed agreed,
                 Listener listener);
    ~SeriesWriter();

    // These four never wait.
    void write(const FramePtr& frame) { frames_.write(frame, false); }
    /// Records that the frame came, and when, but not its pixels.
    void write_vetoed(const FramePtr& frame) { frames_.write(frame, true); }
    void keep_aside(const RawMessage& message, const std::string& reason) {
        frames_.keep(Part::Aside::rejected, message, reason);
    }
    void keep_extra(const RawMessage& message, const std::string& kind) {
        frames_.keep(Part::Aside::extra, message, kind);
    }
    // These three wait while the queue of results is full.
    void write(const ResultPtr& result);
    /// Reflections of a rotation series that have all their parts.
    void write(std::vector<Reflection> sums);
    /// Further columns for frames.
    void amend(std::vector<ResultPtr> rows);

    /// For any thread, and of use until `close`. Unlike the rest, a reader waits for the series' name, and throws.
    FrameStore::Reader frame_reader() { return frames_.reader(); }

    /// After the last frame: waits for the lanes, and seals the data files with `rows` rows in all.
    void store(uint64_t rows) { stored_ = frames_.store(rows); }
    /// After `store`: a master with the frames but no results, for when those will take a while.
    void write_interim_master(const SeriesReport& report);
    /// Before `store`: what the first frame showed.
    void note_marks(const NegativeMarks& marks);
    /// Before `close`: what the end message said.
    void note_end(const std::string& other_fields_json);
    /// Gives a place for an end message that comes too late for that. The place never waits, and outlives this object.
    std::function<void(const RawMessage&)> place_for_late_end();
    /// After `store` and the last result: closes the results, with those of the whole series, writes the exports
    /// and the last master, and completes `report`.
    void close(SeriesReport& report, const std::vector<SeriesResult>& of_series = {});

    /// Fills in what the writer knows so far.
    void describe(SeriesReport& report) const;

private:
    using Stake = Part::Stake;

    const SeriesPaths& paths();
    Claim claim();
    void put_master(const std::vector<std::string>& result_groups, const SeriesReport& report);
    void put_last_master(const std::vector<std::string>& result_groups, SeriesReport& report);
    void amend_header(const std::function<void(SeriesHeader&)>& amend);
    void settle(SeriesReport& report) const;
    /// For work on anything but the frames.
    void attempt(const std::function<void()>& work);
    void note_failure(Stake stake, const std::string& error);

    Writer& writer_;
    const SeriesRecord record_;
    std::optional<SeriesRecord> amended_;  // with what became known after the start
    std::shared_ptr<Reservation> reservation_;
    Lazy<Claim> claim_;
    SeriesResults results_;
    StoredSeries stored_;
    PendingWork naming_;
    PendingWork result_tasks_;

    mutable std::mutex mutex_;
    Heartbeat::Beat heartbeat_;
    std::string master_file_;
    std::vector<std::string> remarks_;
    std::string error_;
    std::string flush_failure_;
    bool frames_failed_ = false;
    bool readable_ = false;

    FrameStore frames_;  // last, since its threads use the rest
};

}  // namespace beambroker
