#pragma once

#include <future>

#include "broker/host/analyses.hpp"
#include "broker/host/plans.hpp"
#include "broker/host/result_journal.hpp"
#include "broker/link/channel.hpp"
#include "writer/series_record.hpp"
#include "writer/series_results.hpp"

namespace beambroker::host {

/// The analysis of one series: its plans, its analyses and its files of results. One thread gives it the recording
/// process' requests, and none of them waits for the disk or the workers.
class SeriesWork : NonCopyable {
public:
    struct Dependencies {
        link::Channel& channel;
        Executor& executor;
        gpu::Fallbacks& fallbacks;
        const fft::Selector& fft;
        Plans& plans;
        ResultsWriter& writer;
        TaskThread& journal_thread;
        TaskThread& files_thread;
        TaskThread& settle_thread;
        bool live;
        bool has_page;
    };

    SeriesWork(const Dependencies& uses, uint64_t number, std::string run_id, PreparationPtr preparation,
               std::vector<std::string> warnings);

    void open(const link::to_series::Open& request, const std::function<void(SeriesHeader&)>& add_arrays);
    void change(const link::to_series::Change& request, const SettingsPtr& settings);
    void name(const std::optional<SeriesPaths>& paths);
    /// The frame has its pixels, unless the request gives it an outcome.
    void analyse(const link::Analyse& request, const FramePtr& frame);
    void close(const link::to_series::Close& request);
    void give_up() { given_up_ = true; }
    void discard();
    /// It is analysed no further.
    void break_off(const std::string& reason);

    // Any thread may call these. The first two wait.
    /// Gives the groups of the results file.
    std::vector<std::string> finish(const link::to_series::Finish& request);
    /// Before it is destroyed, and after `name`.
    void wind_down();
    /// `wind_down` waits for the ticket.
    PendingWork::Ticket hold() { return finishing_.add(); }
    void tick();
    /// Tells the recording process what has changed, for the status and the page.
    void describe();
    bool takes_seconds() const;
    /// As Plans::try_change.
    std::vector<std::string> try_change(const SettingsPtr& settings) const;
    CurrentSeries current() const { return {run_id_, preparation_}; }

private:
    struct Stretch {
        StageInputs inputs;  ///< without the mask
        HeaderPtr header;    ///< without the settings' overrides
        LayoutPtr layout;    ///< with the veto's column
        std::weak_ptr<const Plan> plan;
    };
    /// A frame on its way.
    struct Admitted {
        FramePtr frame;
        size_t stretch = 0;
        PlanPtr plan;
        FrameContext context;
    };
    struct WaitingPart {
        LivePart part;
        bool for_sockets = false;
    };

    void tell(link::FromSeries news) const {
        uses_.channel.tell(link::Numbered<link::FromSeries>{number_, std::move(news)});
    }
    void begin(const SettingsPtr& settings, const PlanPtr& plan, const LayoutPtr& layout);
    SeriesContext context_for(HeaderPtr header, bool is_first_pass);
    PlanPtr plan_of(size_t stretch);
    Admitted admit(FramePtr frame, size_t stretch);
    /// `job` is empty for a result from the journal.
    void hand_on(FrameResult result, const Admitted& admitted, std::optional<uint64_t> job);
    void keep(ResultJournal::Entry entry);
    void open_journal(const SeriesPaths& paths);
    std::optional<ResultJournal::Entry> read_journal(uint64_t offset) const;
    /// For a frame that is not to be analysed.
    void settle(const link::Analyse& request, const FramePtr& frame);
    void resume(const std::vector<uint64_t>& offsets);
    void repeat_in_order();
    void mark_vetoed(const std::vector<Range>& frames);
    void publish(LivePart part, bool at_once);
    void send_part(const LivePart& part, bool for_page) const;
    bool will_repeat() const { return out_of_order_ && has_journal_; }

    const Dependencies uses_;
    const uint64_t number_;
    const std::string run_id_;
    const PreparationPtr preparation_;
    SeriesRecord record_;
    link::to_series::Open opening_;
    std::promise<std::optional<SeriesPaths>> naming_;
    const std::shared_future<std::optional<SeriesPaths>> paths_ = naming_.get_future();
    bool named_ = false;
    std::optional<Column> veto_column_;
    RangeSet arrived_;
    std::atomic<bool> begun_ = false;
    std::atomic<bool> broken_ = false;
    std::atomic<bool> given_up_ = false;
    const std::atomic<bool> never_ = false;
    std::atomic<bool> out_of_order_ = false;
    std::atomic<bool> has_journal_ = false;
    bool repeats_ = false;
    PendingWork jobs_;
    PendingWork finishing_;

    mutable std::mutex mutex_;
    std::vector<Stretch> stretches_;
    PlanPtr plan_;                               // the latest stretch's
    PlanPtr other_plan_;                         // the one that was used last besides
    std::map<uint64_t, FrameContext> admitted_;  // of frames that came to no worker after all
    std::map<uint64_t, uint64_t> in_reserve_;    // the journal's places of results that serve if no new one can be made
    std::map<std::pair<std::string, bool>, WaitingPart> parts_;
    std::vector<std::string> warnings_;
    std::vector<std::string> milestones_;  // to be announced once they are described
    std::optional<std::vector<SeriesResult>> last_values_;

    std::once_flag first_described_;
    std::mutex describing_;
    Bytes described_;

    std::optional<SeriesResults> results_;
    std::optional<ResultJournal> journal_;
    std::optional<SeriesContext> context_;
    std::optional<SeriesContext> second_context_;
    Analyses analyses_;
};

}  // namespace beambroker::host
