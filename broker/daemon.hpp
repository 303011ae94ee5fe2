#pragma once

#include <atomic>
#include <optional>

#include "broker/broker.hpp"
#include "broker/control/rates.hpp"
#include "broker/control/status_socket.hpp"
#include "broker/stream/ingest.hpp"

namespace beambroker {

/// A Broker with the detector's stream on one side and the status socket on the other. It is running once it is
/// constructed. Its owner calls `tick` many times a second, until that returns false.
class Daemon {
public:
    explicit Daemon(const SettingsPtr& settings);
    ~Daemon();
    Daemon(const Daemon&) = delete;
    Daemon& operator=(const Daemon&) = delete;

    /// False once a stop was requested and every series has its verdict.
    bool tick();
    /// Stops reading, and writes out what was read. A second request gives up the analysis that is still queued.
    void request_stop();

    bool stopping() const { return stopping_; }
    double uptime_s() const { return seconds_since(started_); }
    Broker& broker() { return broker_; }
    const Ingest& ingest() const { return ingest_; }
    const Rates& rates() const { return rates_; }
    const std::string& status_endpoint() const { return status_socket_.endpoint(); }

private:
    void watch_buffer(bool stalled);

    Clock::time_point started_ = Clock::now();
    std::atomic<bool> stopping_ = false;
    std::optional<Clock::time_point> analysis_deadline_;
    std::optional<Clock::time_point> last_stall_;
    Rates rates_;
    // The detector deals frames to whoever connects, so the input comes last: a daemon that fails to start, as a
    // second one with the same settings does, must not have taken any.
    StatusSocket status_socket_;
    Broker broker_;
    Ingest ingest_;
};

}  // namespace beambroker
