#include "broker/daemon.hpp"

#include "broker/control/commands.hpp"
#include "core/log.hpp"
#include "core/text.hpp"

namespace beambroker {

Daemon::Daemon(const SettingsPtr& settings)
    : status_socket_{settings->status_endpoint},
      broker_{settings, Broker::Mode::live},
      ingest_{settings->input, broker_} {
    status_socket_.serve([this](std::string_view request) { return answer_command(*this, request); });
}

Daemon::~Daemon() {
    status_socket_.stop();
}

bool Daemon::tick() {
    const bool stalled = ingest_.stalled();
    watch_buffer(stalled);
    broker_.tick(stalled);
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
    analysis_deadline_ = Clock::now() + from_seconds(again ? 0 : broker_.settings().shutdown_analysis_limit_s);
    ingest_.request_stop();
}

void Daemon::watch_buffer(bool stalled) {
    if (stalled) {
        last_stall_ = Clock::now();
        broker_.problems().raise(
            "buffer", fmt::format("the buffer ({}) or the queue of closing series is full, so the input is not being "
                                  "read and the detector may drop frames; the storage is too slow, or input.buffer_MB "
                                  "too small",
                                  format_bytes(static_cast<double>(broker_.settings().input.buffer_bytes))));
    } else if (last_stall_ && seconds_since(*last_stall_) > 1) {
        last_stall_.reset();
        broker_.problems().clear("buffer");
    }
}

}  // namespace beambroker
