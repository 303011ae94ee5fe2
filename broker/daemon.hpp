#pragma once

#include <atomic>
#include <optional>

#include "broker/broker.hpp"
#include "broker/control/access.hpp"
#include "broker/control/rates.hpp"
#include "broker/control/status_socket.hpp"
#include "broker/control/waiters.hpp"
#include "broker/stream/ingest.hpp"
#include "broker/stream/message_memory.hpp"
#include "broker/stream/relay.hpp"
#include "config/load.hpp"

namespace beambroker {

namespace http {
class Server;
}

namespace ranks {
class Confluence;
}

/// A Broker with the detector's stream on one side and the status socket and HTTP on the other. It is running once it
/// is constructed. Its owner calls `tick` many times a second, until that returns false.
class Daemon {
public:
    /// `settings` are those of `sources`, which a reload reads again. `leader` is null for a single process.
    Daemon(const SettingsPtr& settings, SettingsSources sources, Broker::FftProbe probe = Broker::FftProbe::as_needed,
           ranks::Leader* leader = nullptr);
    ~Daemon();
    Daemon(const Daemon&) = delete;
    Daemon& operator=(const Daemon&) = delete;

    /// False once a stop was requested and every series has its verdict.
    bool tick();
    /// Stops reading, and writes out what was read. A second request gives up the analysis that is still queued.
    void request_stop();
    /// Refuses `prepare` from now on, and stops as soon as no series is open or prepared. Any thread may call it.
    void request_restart(const std::string& reason);
    /// Reloads the settings soon. A refusal is logged, and shown as a problem.
    void request_reload();

    /// Runs `task` on the control thread, which takes slow commands in turn. False if too many are waiting.
    bool try_control(TaskThread::Task task) { return control_thread_.try_post(std::move(task), 1); }

    // Only on the control thread. They throw, with nothing changed, or change all.
    Broker::Change change_settings(const std::string& changes_json);
    Broker::Change reload_settings();

    /// Those of all ranks.
    Problems::Summary problems();
    bool stopping() const { return stopping_; }
    bool restart_wanted() const { return restart_wanted_; }
    /// Whether it stops only so as to be started again.
    bool restarting() const { return restarting_; }
    const SettingsSources& sources() const { return sources_; }
    Waiters& waiters() { return waiters_; }
    const Relay* relay() const { return relay_.get(); }
    double uptime_s() const { return seconds_since(started_); }
    Broker& broker() { return broker_; }
    /// For a command that begins or ends a series: the broker, once it has the frames that came before.
    Broker& settled_broker();
    const Ingest& ingest() const { return ingest_; }
    const ranks::Leader* leader() const { return leader_; }
    const Rates& rates() const { return rates_; }
    const std::string& status_endpoint() const { return status_socket_.endpoint(); }
    /// The page's address, if there is one.
    const std::optional<std::string>& http_url() const { return http_url_; }
    const Access& access() const { return access_; }

private:
    static constexpr size_t most_waiting_commands = 64;

    void watch_buffer(bool stalled);
    void watch_for_restart();
    void lead_ranks();

    SettingsSources sources_;
    ranks::Leader* leader_;
    Clock::time_point started_ = Clock::now();
    std::atomic<bool> stopping_ = false;
    std::atomic<bool> restart_wanted_ = false;
    bool restarting_ = false;
    bool stopped_by_rank_ = false;
    Clock::time_point last_busy_;
    std::optional<Clock::time_point> leaving_since_;
    std::optional<Clock::time_point> analysis_deadline_;
    std::optional<Clock::time_point> last_stall_;
    Rates rates_;
    MessageMemory message_memory_;
    // The detector deals frames to whoever connects, so the input comes last: a daemon that fails to start, as a
    // second one with the same settings does, must not have taken any.
    StatusSocket status_socket_;
    std::unique_ptr<http::Server> http_;
    std::optional<std::string> http_url_;
    Broker broker_;
    Access access_;
    Waiters waiters_{broker_.series().events()};
    std::unique_ptr<Relay> relay_;
    std::unique_ptr<ranks::Confluence> confluence_;  // with a leader
    Ingest ingest_;
    TaskThread control_thread_{"control", most_waiting_commands};
};

}  // namespace beambroker
