#pragma once

#include "broker/publish/publisher.hpp"
#include "broker/sequencer/tracker.hpp"
#include "broker/series/analyses.hpp"
#include "broker/series/events.hpp"
#include "broker/series/registration.hpp"
#include "broker/series/setups.hpp"
#include "broker/series/stage_times.hpp"
#include "broker/series/status.hpp"
#include "broker/series/veto.hpp"
#include "core/pending_work.hpp"

namespace beambroker {

class SeriesWriter;
class Writer;

/// One series on its way through the program: it hands frames to the writer and the executor, hands their results
/// on, and keeps the account from which the verdict comes.
class SeriesRun final : public SeriesSink, public std::enable_shared_from_this<SeriesRun> {
public:
    struct Dependencies {
        Writer* writer;  ///< null if nothing is saved
        Executor& executor;
        Publisher& publisher;
        Problems& problems;
        EventLog& events;
        DropCounter* drop_counter;  ///< or null
        gpu::Fallbacks& fallbacks;
        const fft::Selector& fft;
        Setups& setups;
        bool live;
        std::function<void(std::shared_ptr<SeriesRun>)> closed;  ///< it arranges for `store`, then `finish`
    };

    /// `announced` is what the detector sent, before the settings' overrides. Takes over the file name that `prepare`
    /// reserved in `registration`.
    SeriesRun(Dependencies uses, Registration& registration, HeaderPtr announced, const SeriesSetup& setup,
              uint64_t ordinal);
    ~SeriesRun() override;

    void accept(const FramePtr& frame) override;
    void refuse(const Frame& frame, Refusal refusal, const std::string& reason) override;
    void hear_end() override;
    void close(Tally tally) override;
    // These two are called only while it is receiving, and never at the same time as those above.
    /// For the frames that arrive from now on.
    void change(const SeriesSetup& setup);
    void keep_extra(const RawMessage& message, const std::string& kind);

    /// To be called many times a second.
    void tick();
    /// Waits until the frames are in closed files. It waits for the analysis only as long as the hit veto does.
    void store();
    SeriesAnalysis::Effort effort_to_finish() const;
    /// Waits for the analysis, closes the rest, and gives the verdict. A closed series takes up room, so what is left
    /// of its analysis is given up if raw frames are kept waiting meanwhile.
    void finish(const std::atomic<bool>& input_stalled);
    void publish_end() const;

    SeriesStatus status() const;
    bool receiving() const;
    const HeaderPtr& announced() const { return announced_; }
    /// The same, with what the first frame has shown.
    HeaderPtr observed() const;
    PlanPtr plan() const;
    uint64_t ordinal() const { return ordinal_; }

private:
    SeriesContext context_for(const Registration& registration);
    LiveSeriesPtr live_series(const SeriesSetup& setup) const;
    void open_files(Registration& registration);
    void use(const SeriesSetup& setup);
    void leave_out(const NegativeMarks& marks);
    /// For the outcome of every frame that arrived. `from_worker` is the frame if a worker had it, and otherwise null.
    void hand_on(FrameResult result, const FrameRecord& record, const LiveSeriesPtr& live, const FramePtr& from_worker);
    void note(const FrameResult& result);
    void warn(uint64_t frame_id, const std::string& text);
    void warn_of_skipping();
    void await_end();
    SeriesReport report() const;
    void announce(Event event) const;
    void announce_stored(const SeriesReport& report);
    void account_for_drops(SeriesReport& report) const;

    Dependencies uses_;
    const HeaderPtr announced_;
    const std::string run_id_;
    const uint64_t ordinal_;
    const DropCounter::WatchPtr drops_;
    std::unique_ptr<SeriesWriter> files_;
    PendingWork jobs_;
    std::atomic<bool> analysis_given_up_ = false;
    bool has_frames_ = false;
    uint64_t rows_ = 0;
    uint64_t absent_ = 0;
    std::shared_ptr<EndNote> end_note_;
    Clock::time_point closed_;
    bool stored_announced_ = false;
    Veto veto_;

    mutable std::mutex mutex_;
    HeaderPtr observed_ = announced_;
    PlanPtr plan_;
    LiveSeriesPtr live_;
    size_t changes_ = 0;
    SeriesReport report_;
    bool receiving_ = true;
    bool end_is_known_ = false;
    RangeSet unusable_;
    size_t frame_warnings_ = 0;
    ResultPtr latest_;
    StageTimes stage_times_;

    const SeriesContext context_;
    Analyses analyses_;  // last, since their threads use the rest
};

}  // namespace beambroker
