#pragma once

#include <memory>
#include <optional>
#include <string>

#include "config/settings.hpp"
#include "core/report.hpp"
#include "core/results.hpp"
#include "core/series.hpp"
#include "core/tomography.hpp"

namespace beambroker {

/// A series under one snapshot of the settings.
struct LiveSeries {
    HeaderPtr header;
    LayoutPtr layout;
    uint64_t ordinal;  ///< 1 for the first series since the program started
    std::string run_id;
};

using LiveSeriesPtr = std::shared_ptr<const LiveSeries>;

class Board;
class PreviewSocket;
class ResultsSocket;

/// The two live sockets, each with a thread of its own, and the web page's board. No subscriber, however slow, can make
/// a caller wait.
class Publisher {
public:
    explicit Publisher(const PublishSettings& settings, bool with_board = false);
    ~Publisher();
    Publisher(const Publisher&) = delete;
    Publisher& operator=(const Publisher&) = delete;

    void start(const LiveSeriesPtr& series);
    /// Before the first result with the new layout.
    void change(const LiveSeriesPtr& series);
    void result(const LiveSeriesPtr& series, const ResultPtr& result);
    /// They leave with the series' next result.
    void statistics(const LiveSeriesPtr& series, StatisticsReport report);
    void grid(const SeriesKey& series, GridMap map);
    /// It waits while the queue of results is full.
    void curve(const SeriesKey& series, saxs::Reduced reduced);
    /// The frame is shown if one is due.
    void offer_preview(const LiveSeriesPtr& series, const FramePtr& frame, const ResultPtr& result);
    /// The series' last leaves with its end message.
    void slice(uint64_t ordinal, tomography::Preview preview, bool is_last);
    void end(const LiveSeriesPtr& series, const SeriesReport& report);

    std::optional<std::string> results_endpoint() const;
    std::optional<std::string> preview_endpoint() const;
    /// Null without HTTP.
    Board* board() const { return board_.get(); }

private:
    std::unique_ptr<ResultsSocket> results_;
    std::unique_ptr<PreviewSocket> preview_;
    std::shared_ptr<Board> board_;
};

}  // namespace beambroker
