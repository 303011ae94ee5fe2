#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "broker/live/publisher.hpp"
#include "broker/series/beam_search.hpp"
#include "broker/series/booking.hpp"
#include "broker/series/events.hpp"
#include "broker/series/findings.hpp"
#include "broker/series/saxs_buffers.hpp"
#include "broker/series/setups.hpp"
#include "broker/series/status.hpp"
#include "broker/series/summary.hpp"
#include "broker/series/sweep_run.hpp"
#include "broker/series/tracker.hpp"
#include "broker/workers.hpp"
#include "core/pending_work.hpp"
#include "core/report.hpp"

namespace beambroker {

class SeriesWriter;
class Writer;

namespace saxs {
class Run;
}

namespace tomography {
class Run;
}

/// One series on its way through the program: it hands frames to the writer and the workers, hands their results
/// on, and keeps the account from which the verdict comes.
class SeriesRun final : public SeriesSink, public std::enable_shared_from_this<SeriesRun> {
public:
    struct Parts {
        Writer* writer;  ///< null if nothing is saved
        WorkerPool& workers;
        Publisher& publisher;
        Problems& problems;
        EventLog& events;
        DropCounter* drop_counter;  ///< or null
        BeamSearch::Parts beam;
        saxs::Buffers& buffers;
        Setups& setups;
        Veto::Patience patience;
        std::function<void(std::shared_ptr<SeriesRun>)> closed;  ///< it arranges for `store`, then `finish`
    };

    /// `announced` is the header before the settings' overrides. The booking's reservation is taken from it.
    SeriesRun(Parts parts, Booking& booking, HeaderPtr announced, const SeriesSetup& setup, uint64_t ordinal);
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
    /// Waits for the analysis, closes the rest, and gives the verdict. A closed series takes up room, so what is left
    /// of its analysis is given up if raw frames are kept waiting meanwhile. Gives the proposals, if there are any.
    ProposalPtr finish(const std::atomic<bool>& input_stalled);
    void publish_end() const;

    SeriesStatus status() const;
    bool receiving() const;
    const HeaderPtr& announced() const { return announced_; }
    /// The same, with what the first frame has shown.
    HeaderPtr observed() const;
    PlanPtr plan() const;
    uint64_t ordinal() const;
    BeamSearch& beam() { return beam_; }

private:
    Findings::Parts findings_parts(const Booking& booking);
    void take(const LiveSeriesPtr& live, const PlanPtr& plan, const FramePtr& frame, FrameResult result);
    void use(const SeriesSetup& setup);
    void leave_out_negative_pixels();
    void await_end();
    void warn_of_skipping();
    void skip(const LiveSeriesPtr& live, const PlanPtr& plan, const Frame& frame);
    /// For every result, once it has been published and handed to the writer.
    void accumulate(const ResultPtr& result, const PlanPtr& plan, const Frame& frame);
    void begin_saxs(const Booking& booking);
    void begin_tomography(uint64_t ordinal);
    std::function<std::optional<Frame>(uint64_t)> frames_from_files();
    SweepRun::Parts sweep_parts();
    void note(const FrameResult& result);
    void warn(uint64_t frame_id, const std::string& text);
    SeriesReport report() const;
    void open_files(Booking& booking);
    void announce(Event event) const;
    void announce_stored(const SeriesReport& report);
    void account_for_drops(SeriesReport& report) const;

    Parts parts_;
    HeaderPtr announced_;
    const std::string run_id_;
    const DropCounter::WatchPtr drops_;
    std::unique_ptr<SeriesWriter> files_;
    PendingWork analyses_;
    std::atomic<bool> analysis_given_up_ = false;
    bool has_frames_ = false;
    uint64_t rows_ = 0;
    uint64_t absent_ = 0;
    std::shared_ptr<EndNote> end_note_;
    Clock::time_point closed_;
    bool stored_announced_ = false;
    BeamSearch beam_;
    Findings findings_;
    std::optional<SweepRun> sweep_;  // of a rotation series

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
    ResultSummary summary_;

    // Either may be null. They are last, since their threads use the rest.
    std::unique_ptr<saxs::Run> saxs_;
    std::unique_ptr<tomography::Run> tomography_;
};

}  // namespace beambroker
