#pragma once

#include "analysis/executor.hpp"
#include "analysis/preparation.hpp"
#include "core/non_copyable.hpp"
#include "core/range_set.hpp"
#include "gpu/fallback.hpp"

namespace beambroker {

/// Something to show while a series runs, such as a map or a curve. Each replaces the one before of its name.
struct LivePart {
    enum class Route {
        own_message,      ///< on the results socket, with its name as the message's type
        with_results,     ///< under its name in the series' next bundle of results
        with_preview,     ///< under its name in the latest preview image, which is sent again
        with_preview_end  ///< under its name in the preview socket's end message
    };
    /// An array's `path` is its key.
    using Content = std::function<void(Json& fields, std::vector<SeriesResult>& arrays, bool for_page)>;

    std::string name;
    Route route = Route::own_message;
    Content content;     ///< it holds a copy of all that it needs, and is called only if somebody is watching
    size_t bytes = 0;    ///< that it holds; unless that is 0, publishing waits while the socket's queue is full
    bool option = true;  ///< the value of its PagePart's option for which it is served
};

/// What a series offers to its analyses. All of it outlives them, and any thread may use it.
struct SeriesContext {
    HeaderPtr header;  ///< at its start, with the settings' overrides
    std::string run_id;
    std::string prepared_name;  ///< or empty
    std::shared_ptr<TechniqueState> prepared;
    bool live;  ///< otherwise the frames come from files, and results must not depend on timing
    Executor& executor;
    gpu::Fallbacks& fallbacks;
    const fft::Selector& fft;
    const std::atomic<bool>& given_up;  ///< frames that have not had their turn are skipped

    std::function<void(LivePart)> publish;
    /// Tells clients that wait for a milestone, once `describe` shows it as reached. It does not wait.
    std::function<void(const std::string& milestone)> announce;
    /// Gives a reader of the frames that are saved, for one caller at a time. It gives nothing for a frame that is not
    /// saved yet, and is empty if none will be.
    std::function<std::function<std::optional<Frame>(uint64_t)>()> frame_reader;
    /// Has the daemon keep something small, which `Technique::recall` gets if the analysis process is replaced.
    std::function<void(const std::string& topic, Bytes)> remember;
    // These three go to the results file, and wait while its queue is full.
    std::function<void(const ResultPtr&)> replace_result;
    std::function<void(std::vector<ResultPtr>)> add_columns;
    std::function<void(std::vector<Reflection>)> add_reflections;
};

/// A frame, and what it was analysed with.
struct FrameRecord {
    const Frame& frame;
    const PlanPtr& plan;
    const FrameContext& context;
};

/// The work on one series as a whole. Any thread may call any member, and results come in any order.
class SeriesAnalysis : public Interface {
public:
    enum class Effort { none, some, seconds };

    /// For each frame, on its way to a worker: adds what its stage is to have. It must not wait.
    virtual void admit(const Frame& /*frame*/, const Plan& /*plan*/, FrameContext& /*context*/) {}
    /// For the outcome of each frame that arrived, before it is published or written. It must not wait.
    virtual void take(const FrameResult& /*result*/, const FrameRecord& /*record*/) {}
    /// The same after that, for work that adds to what was written. It may wait, if the result has values.
    virtual void take_written(const ResultPtr& /*result*/, const FrameRecord& /*record*/) {}
    /// For the frames that arrive from now on.
    virtual void change(const PlanPtr& /*plan*/) {}
    /// Many times a second.
    virtual void tick() {}
    /// No other frames will come.
    virtual void close(const RangeSet& /*arrived*/) {}

    /// Whether its results depend on the frames' order. If some came late, it is made anew before it is closed, and
    /// gets all results again by their ids.
    virtual bool needs_order() const { return false; }
    /// What `finish` will take. With `seconds`, other series do not wait.
    virtual Effort effort_to_finish() const { return Effort::none; }
    /// After the last result, with the frames stored: gives what the results file and the exports are to have. Long
    /// work ends when the series is `given_up`.
    virtual std::vector<SeriesResult> finish() { return {}; }
    /// Adds its summaries, values, milestones and warnings so far.
    virtual void describe(SeriesReport& report) const = 0;
};

using SeriesAnalyses = std::vector<std::shared_ptr<SeriesAnalysis>>;

}  // namespace beambroker
