#pragma once

#include <atomic>
#include <map>
#include <string>

#include "broker/publish/publisher.hpp"
#include "broker/publish/subscribers.hpp"
#include "core/task_thread.hpp"

namespace beambroker {

/// Publishes some frames as Stream V2, with their results. Series can overlap in the broker, but here one ends before
/// the next starts. The start is sent again before an image when a subscriber has joined, the settings have changed, or
/// some seconds have passed.
class PreviewSocket {
public:
    PreviewSocket(const std::string& endpoint, double rate_Hz);

    void start(const LiveSeriesPtr& series);
    void offer(const LiveSeriesPtr& series, const FramePtr& frame, const ResultPtr& result);
    void part(uint64_t ordinal, const LivePartPtr& part);
    void end(const LiveSeriesPtr& series, const SeriesReport& report);
    const std::string& endpoint() const { return subscribers_.endpoint(); }

private:
    struct Shown {
        LiveSeriesPtr series;
        FramePtr frame;
        ResultPtr result;
    };

    void show(const Shown& image, const LivePart* part);
    bool has_subscribers();
    /// False if a later series, or later settings, have been announced already.
    bool announce(const LiveSeriesPtr& series);

    Subscribers subscribers_;
    Clock::duration interval_;
    std::atomic<Clock::time_point> next_image_;
    LiveSeriesPtr announced_;  ///< null once it has ended
    uint64_t last_ordinal_ = 0;
    Bytes start_message_;
    Clock::time_point next_start_;
    /// Stream V2 has no message for a LivePart, so it leaves with the latest image of its series, which is sent again.
    std::optional<Shown> carrier_;
    uint64_t with_parts_ = 0;                                  // an ordinal
    std::map<uint64_t, std::vector<LivePartPtr>> last_parts_;  // by ordinal
    TaskThread thread_;
};

}  // namespace beambroker
