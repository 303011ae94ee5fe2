#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "analysis/technique.hpp"
#include "broker/executor/capacity.hpp"
#include "broker/sequencer/camera_series.hpp"
#include "broker/sequencer/sequencer.hpp"
#include "broker/series/register.hpp"
#include "broker/series/series_run.hpp"
#include "core/task_thread.hpp"

namespace beambroker {

class OtherParts;

/// What the other ranks of a job add to rank 0. For a single process it is empty.
struct OtherRanks {
    HostShare share;  ///< what they leave of this host
    OtherParts* parts = nullptr;
    /// Gives an executor for the frames of all ranks, from the one for this rank's own.
    std::function<Executor&(Executor&)> executor = [](Executor& own) -> Executor& { return own; };
};

struct BrokerStatus : SeriesRegister::Overview {
    QueueFill buffer;
    QueueFill analysis_queue;
    QueueFill writer_queue;
    QueueFill results_queue;
    bool stalled = false;  ///< a series is open, and nothing comes
};

/// Counts since the program started.
struct Totals {
    uint64_t frames_received = 0;
    uint64_t bytes_received = 0;
    uint64_t frames_written = 0;
    uint64_t bytes_written = 0;
    uint64_t frames_analysed = 0;
    uint64_t strays = 0;
    uint64_t series_finished = 0;
    VerdictCounts verdicts{};
};

/// Everything between a source of messages and the outputs:
///
///     tracker ─> series ─┬─> writer
///                        └─> workers ─> results ─> writer, publisher, status
///
/// Any thread may call any function, and unless it says so or is named `wait…`, none waits for the disk or the
/// analysis. With several ranks only rank 0 has one.
class Broker final : public SeriesIntake, public DaemonAccess {
public:
    /// The probes are processes that use the GPU, which would disturb a measurement. Without them, FFTs use the CPU.
    enum class FftProbe { as_needed, skip };

    Broker(SettingsPtr settings, Mode mode, FftProbe probe = FftProbe::as_needed, const OtherRanks& ranks = {});
    /// Closes what is open, and waits for it.
    ~Broker() override;

    /// False if, after `limit`, the buffer is still full or too many series still await their verdict.
    bool wait_for_room(std::chrono::milliseconds limit) const override;
    /// The second of those alone.
    bool has_room_for_series() const;

    void take(Message read, const RawMessage& message, size_t connection) override;
    void start_series(SeriesHeader header);
    void add_frame(Frame frame);
    void add_stray(const RawMessage& message, const std::string& reason) override;
    /// Keeps it with the newest series that is receiving, or else in a recovery file.
    void add_extra(const RawMessage& message, const std::string& kind);

    bool expects(const SeriesKey& key) override;
    bool has_open_series() override;
    /// Series count from `prepare` to their verdict.
    bool has_series_or_early_frames();
    void place_camera_frames();
    void give_up_early_frames() override;

    /// To be called many times a second. If the input is `lagging`, frames may be on their way that have not been heard
    /// of.
    void tick(bool input_stalled, bool lagging = false);
    /// Closes every series, without the grace time, and withdraws a prepared one.
    void close_all();
    /// False if a series still lacks its verdict after `limit`.
    bool wait_until_idle(std::chrono::milliseconds limit) const { return unfinished_work_.wait_for(limit); }

    struct Change {
        int64_t settings_version;
        std::vector<std::string> warnings;  ///< what the open series, or one like the last, loses by them
    };
    // These two have one caller at a time, and may wait for the disk.

    /// Takes up new settings, for the frames that arrive from now on. It throws, and changes nothing, if an open series
    /// would lose results by them.
    Change change(const Settings& changed);
    /// Registers a series to come, and reserves its name. Throws with the reason if its files could not be created.
    SeriesStatus prepare(Preparation preparation);

    struct Aborted {
        std::vector<std::string> run_ids;
        std::shared_ptr<Reservation> reservation;  ///< or null; letting go of it waits for the disk
    };
    /// Withdraws the prepared series and ends those that are receiving, if they match.
    Aborted abort(const SeriesSelector& selector);
    /// As an end message would, for the series that are receiving and match. Gives their run ids.
    std::vector<std::string> end(const SeriesSelector& selector);

    BrokerStatus status() const;
    Totals totals() const;
    SettingsPtr settings() const override;
    std::vector<CurrentSeries> current_series() const override;
    SeriesReport report_of(const std::string& run_id) const override;
    const fft::Selector& fft() const { return fft_; }
    SeriesRegister& series() { return register_; }
    /// Null if nothing is saved.
    Writer* writer() { return writer_.get(); }
    ByteBudget& budget() override { return budget_; }
    Problems& problems() override { return problems_; }
    gpu::Fallbacks& fallbacks() { return fallbacks_; }
    WorkerPool& workers() { return workers_; }
    const Publisher& publisher() const { return publisher_; }

private:
    std::shared_ptr<SeriesSink> open(HeaderPtr& header);
    std::shared_ptr<SeriesSink> open_run(const RegistrationPtr& registration, const HeaderPtr& announced);
    void add_stray_frame(const Frame& frame, const std::string& reason);
    void free_name_of(const RegistrationPtr& withdrawn);
    void wind_up(const std::shared_ptr<SeriesRun>& run);

    // Each member uses only those above it, so they are destroyed in a safe order.
    const Mode mode_;
    SettingsPtr settings_;  // changed under both mutexes below, so either allows reading it
    const Capacity capacity_;
    Problems problems_;
    gpu::Fallbacks fallbacks_{problems_};
    ByteBudget budget_;
    std::atomic<uint64_t> frames_received_ = 0;
    std::atomic<uint64_t> bytes_received_ = 0;
    std::atomic<uint64_t> strays_ = 0;
    std::atomic<bool> input_stalled_ = false;
    std::atomic<bool> series_stalled_ = false;
    int64_t highest_settings_version_;
    std::unique_ptr<DropCounter> drop_counter_;
    Publisher publisher_;
    std::unique_ptr<Writer> writer_;
    WorkerPool workers_;
    Executor& executor_;
    fft::Selector fft_;
    Setups setups_;
    SeriesRegister register_{techniques_of(*settings_).blank_report()};

    mutable std::mutex mutex_;
    uint64_t last_ordinal_ = 0;  // of the status' last series
    PendingWork unfinished_work_;
    // Three threads, so that no series' frames wait for another's analysis, and no verdict for another's slow work.
    TaskThread slow_verdict_thread_{"slow-verdict", bounded_elsewhere};
    TaskThread verdict_thread_{"verdict", bounded_elsewhere};
    TaskThread store_thread_{"store", bounded_elsewhere};

    std::mutex tracker_mutex_;
    std::string stall_;
    uint64_t series_opened_ = 0;
    SeriesTracker tracker_;
    CameraSeries cameras_;
};

}  // namespace beambroker
