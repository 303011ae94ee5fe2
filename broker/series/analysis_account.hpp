#pragma once

#include <shared_mutex>

#include "broker/host/stored_frames.hpp"
#include "broker/supervisor/analysis_process.hpp"

namespace beambroker {

/// The recording process' side of one series' analysis. It sees that every frame gets an outcome from the analysis
/// process that finishes the series: live if there is room, and otherwise read back from the files. A frame that is
/// never analysed is still decoded once. Any thread may call any member, and only `wait_for` waits.
class AnalysisAccount final : public AnalysisClient, public std::enable_shared_from_this<AnalysisAccount> {
public:
    struct Stretch {
        SettingsPtr settings;
        std::shared_ptr<const NegativeMarks> marks;  ///< for the one that begins with the first frame, or null
        std::optional<Column> veto_column;
    };

    /// Only the first may be called by whoever brings a frame, and must not wait.
    struct Listener {
        /// It has missed its turn.
        std::function<void(uint64_t frame_id, const Stretch&)> passed_over;
        /// Once for each stretch, in their order, and before its results.
        std::function<void(size_t index, const Stretch&, const LayoutPtr&, const std::vector<std::string>& warnings)>
            planned;
        /// Once for each frame. `live` is the frame, unless it came late. True if it is vetoed.
        std::function<bool(FrameResult, size_t index, const Stretch&, const FramePtr& live)> result;
        std::function<void(link::FromSeries)> other;
    };

    static std::shared_ptr<AnalysisAccount> open(AnalysisProcess& process,
                                                 link::from_series::Description prepared = {});
    AnalysisAccount(AnalysisProcess& process, link::from_series::Description prepared)
        : process_{process}, description_{std::move(prepared)} {}

    /// Only the first call counts.
    void declare(const std::string& run_id, const std::string& name, const std::string& request_json,
                 const SettingsPtr& settings);
    /// It never starts.
    void withdraw();
    /// `record` has the header as it was announced.
    void begin(SeriesRecord record, bool saved, Stretch first, Listener listener);
    /// For the frames that arrive from now on.
    void change(Stretch stretch);
    /// A technique's command. Throws if the series has had too many.
    void command(const std::string& name, const std::string& arguments_json);
    void name(const std::optional<SeriesPaths>& paths);
    void discard_results();

    void add(const FramePtr& frame);
    /// For a frame that arrived, but must not be analysed.
    void add_without_analysis(uint64_t frame_id, Outcome outcome, const std::string& reason);
    /// For a frame that is only in the files. Such a series has no limit in time.
    void add_stored(uint64_t frame_id, bool vetoed);
    void close(const RangeSet& arrived);
    void stored(uint64_t rows, std::vector<Range> missing);

    /// Whether it is finished by then.
    bool wait_for(std::chrono::milliseconds limit) const;
    /// It is to end soon, as has been known `since` then. It is abandoned once it has been at a standstill for
    /// `patience_s`, so this must be called again and again.
    void hurry(Clock::time_point since, double patience_s, const std::string& reason);
    /// After that: the groups of its results file, or nothing if the analysis was abandoned.
    std::optional<std::vector<std::string>> result_groups() const;
    /// The listener is not called again.
    void detach();

    bool takes_seconds() const;
    uint64_t number() const { return number_; }
    void describe(SeriesReport& report) const;

    void sync(AnalysisLink& process, uint64_t number) override;
    void done(const AnalysisJob& job, link::Result answer) override;
    void returned(const AnalysisJob& job) override;
    void proved_fatal(const AnalysisJob& job, const std::string& reason) override;
    void hear(link::FromSeries message) override;
    bool is_finishing() const override;
    void lose(const Death& death) override;
    void give_up() override;
    bool catch_up() override;

private:
    struct Planned : Stretch {
        RangeSet frames;
        LayoutPtr layout;
    };
    /// What the present process knows.
    struct Told {
        uint64_t epoch = 0;
        bool declared = false;
        bool withdrawn = false;
        bool opened = false;
        size_t stretches = 0;
        size_t commands = 0;
        bool named = false;
        bool given_up = false;
        bool discard = false;
        bool closed = false;
        bool finish = false;
    };
    using Step = std::function<link::ToSeries(link::Sharer&)>;

    // These are called with the mutex held.
    Step next_step();
    size_t stretch_of(uint64_t frame_id) const;
    bool is_drained() const { return owed_.size() == 0 && busy_ == 0 && (!resuming_ || abandoned_); }
    bool is_finished() const { return abandoned_ ? is_drained() : result_groups_.has_value(); }
    bool may_analyse_late() const;
    void give_outcome(uint64_t frame_id, Outcome outcome, const std::string& reason);

    AnalysisJob job_for(FramePtr frame, size_t stretch);
    void owe(uint64_t frame_id, bool was_busy);
    void settle(AnalysisJob job);
    void abandon(const std::string& reason);
    void note_planned(link::from_series::Planned planned);
    template <class Call>
    void with_listener(const Call& call) const {
        const std::shared_lock lock{listener_mutex_};
        if (listener_) call(*listener_);
    }

    AnalysisProcess& process_;
    uint64_t number_ = 0;
    mutable std::shared_mutex listener_mutex_;
    std::optional<Listener> listener_;
    StoredFrames reader_;  // only for `catch_up`

    mutable std::mutex mutex_;
    mutable std::condition_variable changed_;
    Told told_;
    std::optional<link::to_series::Declare> declared_;
    SettingsPtr declared_settings_;
    std::optional<SeriesRecord> record_;
    bool withdrawn_ = false;
    bool saved_ = false;
    bool from_files_ = false;
    std::deque<Planned> stretches_;
    std::vector<link::to_series::Command> commands_;
    size_t command_bytes_ = 0;
    std::optional<link::to_series::Files> files_;
    std::optional<link::to_series::Close> closed_;
    std::optional<link::to_series::Finish> stored_;
    Clock::time_point catch_up_until_ = Clock::time_point::max();
    Clock::time_point last_progress_;
    bool given_up_ = false;
    bool checks_ = true;
    bool discard_ = false;
    bool resuming_ = false;
    bool was_resumed_ = false;
    bool abandoned_ = false;
    bool per_frame_only_ = false;
    int faults_ = 0;
    bool progressed_ = false;  // since a frame was last blamed

    uint64_t next_frame_ = 0;
    size_t busy_ = 0;      // frames that the feed has
    size_t settling_ = 0;  // those of them without pixels
    RangeSet owed_;        // the others that the present process has given no outcome
    RangeSet settled_;     // and those that it has
    RangeSet announced_;
    RangeSet analysed_;
    RangeSet skipped_;
    RangeSet unusable_;
    RangeSet fatal_;
    RangeSet too_large_;
    RangeSet vetoed_;
    std::map<uint64_t, std::string> reasons_;
    uint64_t unchecked_ = 0;
    uint64_t lost_ = 0;
    link::from_series::Description description_;
    std::vector<std::string> warnings_;
    std::optional<std::vector<std::string>> result_groups_;
};

}  // namespace beambroker
