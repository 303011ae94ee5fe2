#pragma once

#include <string>

#include "broker/live/publisher.hpp"
#include "broker/live/subscribers.hpp"
#include "broker/stream/cbor_writer.hpp"
#include "core/task_thread.hpp"

namespace beambroker {

/// Publishes every frame's results. A bundle leaves as soon as no further result is waiting, so bundles are single
/// frames when there is time, and grow when there is not.
class ResultsSocket {
public:
    explicit ResultsSocket(const std::string& endpoint);

    void start(const LiveSeriesPtr& series);
    void change(const LiveSeriesPtr& series);
    void result(const LiveSeriesPtr& series, const ResultPtr& result);
    void statistics(const LiveSeriesPtr& series, StatisticsReport report);
    void grid(const SeriesKey& series, GridMap map);
    void curve(const SeriesKey& series, saxs::Reduced reduced);
    void end(const SeriesReport& report);
    const std::string& endpoint() const { return subscribers_.endpoint(); }

private:
    void bundle(const LiveSeriesPtr& series, const FrameResult& result);
    void send_bundle();
    void send(Bytes message);

    Subscribers subscribers_;
    LiveSeriesPtr bundled_series_;
    cbor::Writer bundled_;
    size_t bundled_frames_ = 0;
    std::optional<std::pair<uint64_t, StatisticsReport>>
        statistics_;  // for the next bundle of the series with that ordinal
    TaskThread thread_;
};

}  // namespace beambroker
