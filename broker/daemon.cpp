#include "broker/daemon.hpp"

#include "broker/control/commands.hpp"
#include "core/log.hpp"
#include "core/text.hpp"

namespace beambroker {

Daemon::Daemon(const SettingsPtr& settings, SettingsSources sources, Broker::FftProbe probe)
    : sources_{std::move(sources)},
      status_socket_{settings->status_endpoint},
      broker_{settings, Broker::Mode::live, probe},
      ingest_{settings->input, broker_} {
    status_socket_.serve(
        [this](std::string_view request, const auto& reply) { answer_command(*this, request, reply); });
}

Daemon::~Daemon() {
    status_socket_.stop();
}

bool Daemon::tick() {
    const bool stalled = ingest_.stalled();
    watch_buffer(stalled);
    broker_.tick(stalled);
    message_memory_.give_back_spare(broker_.budget().fill().bytes);
    rates_.sample(broker_.totals(), Clock::now());
    if (!analysis_deadline_) return true;

    if (Clock::now() >= *analysis_deadline_) broker_.workers().skip_the_rest();
    if (!ingest_.stopped()) return true;
    broker_.close_all();
    return !broker_.wait_until_idle({});
}

void Daemon::request_stop() {
    const bool again = stopping_.exchange(true);
    log::info("{}", again ? "stopping without the rest of the analysis" : "stopping: writing out what has arrived");
    analysis_deadline_ = Clock::now() + from_seconds(again ? 0 : broker_.settings()->shutdown_analysis_limit_s);
    ingest_.request_stop();
}

void Daemon::request_reload() {
    const auto refused = [this](const char* reason) {
        broker_.problems().warn("settings",
                                fmt::format("the settings were not reloaded, and stay as they were: {}", reason));
    };
    const auto reload = [this, refused] {
        try {
            for (const std::string& warning : reload_settings().warnings) log::warning("{}", warning);
        } catch (const std::exception& error) {
            refused(error.what());
        }
    };
    if (!try_control(reload)) refused("too many commands are waiting");
}

Daemon::Change Daemon::change_settings(const std::string& changes_json) {
    const SettingsPtr next = beambroker::change_settings(sources_, *broker_.settings(), changes_json);
    return {next->version, broker_.change(next)};
}

Daemon::Change Daemon::reload_settings() {
    const SettingsPtr next = beambroker::reload_settings(sources_, *broker_.settings());
    Change change{next->version, broker_.change(next)};
    broker_.problems().clear("settings");
    return change;
}

void Daemon::watch_buffer(bool stalled) {
    if (stalled) {
        last_stall_ = Clock::now();
        broker_.problems().raise(
            "buffer", fmt::format("the buffer ({}) or the queue of closing series is full, so the input is not being "
                                  "read and the detector may drop frames; the storage is too slow, or input.buffer_MB "
                                  "too small",
                                  format_bytes(static_cast<double>(broker_.settings()->input.buffer_bytes))));
    } else if (last_stall_ && seconds_since(*last_stall_) > 1) {
        last_stall_.reset();
        broker_.problems().clear("buffer");
    }
}

}  // namespace beambroker
