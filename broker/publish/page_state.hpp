#pragma once

#include <map>
#include <mutex>

#include "broker/publish/publisher.hpp"
#include "broker/publish/trends.hpp"

namespace beambroker {

/// What the web page shows: a summary of the newest series that has a result or a verdict. Any thread may call it. It
/// only adds and copies under its lock; whoever reads it does the drawing and the encoding.
class PageState {
public:
    /// Serial numbers begin at 1, and are never used again.
    template <class T>
    struct Part {
        uint64_t serial = 0;
        std::shared_ptr<const T> value;
    };

    /// With a copy of the chunk, so that it holds none of the buffer.
    struct Snapshot {
        LiveSeriesPtr series;
        EncodedImage image;
        ResultPtr result;
        std::string user_data_json;  ///< only of raw words
    };

    struct Overview {
        LiveSeriesPtr series;  ///< null before the first
        bool ended = false;
        uint64_t trends_serial = 0;
        uint64_t waterfall_serial = 0;
        Part<Snapshot> frame;
        std::map<std::pair<std::string, bool>, Part<LivePart>> parts;  ///< by name and option

        /// The one for this option if there is one, or else the other. Its serial number changes with either.
        Part<LivePart> part(const std::string& name, bool option = true) const;
    };

    /// Of all series that have a verdict.
    struct Tally {
        uint64_t missing = 0;
        uint64_t skipped = 0;
    };

    explicit PageState(double frame_rate_Hz) : interval_{from_seconds(1 / frame_rate_Hz)} {}

    void start(const LiveSeriesPtr& series);
    void result(const LiveSeriesPtr& series, const FrameResult& result);
    void offer(const LiveSeriesPtr& series, const Frame& frame, const ResultPtr& result);
    void part(uint64_t ordinal, const LivePartPtr& part);
    void end(const LiveSeriesPtr& series, const SeriesReport& report);

    Overview overview() const;
    std::pair<Overview, std::vector<Column>> columns() const;
    std::pair<Overview, live::Trends::Excerpt> trends(const std::vector<std::string>& names) const;
    std::pair<Overview, live::Waterfall> waterfall() const;
    Tally tally() const;

private:
    struct SeriesView : Overview {
        live::Trends trends;
        live::Waterfall waterfall;
    };

    // These need the lock. They give null for a series that a later one has displaced.
    SeriesView* find(uint64_t ordinal);
    SeriesView* show(uint64_t ordinal);

    const Clock::duration interval_;
    mutable std::mutex mutex_;
    uint64_t serial_ = 0;
    Clock::time_point next_frame_;
    std::map<uint64_t, SeriesView> views_;  // by ordinal: the one that is shown, and those after it
    const SeriesView blank_{};
    const SeriesView* shown_ = &blank_;
    Tally tally_;
};

}  // namespace beambroker
