#pragma once

#include <string>

#include "broker/publish/publisher.hpp"
#include "broker/publish/subscribers.hpp"
#include "core/task_thread.hpp"
#include "input/stream/cbor_writer.hpp"

namespace beambroker {

/// Publishes every frame's results. A bundle leaves as soon as no further result is waiting, so bundles are single
/// frames when there is time, and grow when there is not.
class ResultsSocket {
public:
    explicit ResultsSocket(const std::string& endpoint);

    void start(const LiveSeriesPtr& series);
    void change(const LiveSeriesPtr& series);
    void result(const LiveSeriesPtr& series, const ResultPtr& result);
    void part(const LiveSeriesPtr& series, const LivePartPtr& part);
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
    std::map<std::string, std::pair<uint64_t, LivePartPtr>> riders_;  // by name: for the next bundle of that ordinal
    TaskThread thread_;
};

}  // namespace beambroker
