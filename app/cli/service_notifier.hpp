#pragma once

#if BEAMBROKER_WITH_SYSTEMD
#include <systemd/sd-daemon.h>
#endif

#include "broker/daemon/daemon.hpp"
#include "core/log.hpp"

namespace beambroker::cli {

/// Tells systemd that the daemon is ready, alive, or still writing out its buffer. Outside systemd it does nothing.
class ServiceNotifier {
public:
    ServiceNotifier() {
#if BEAMBROKER_WITH_SYSTEMD
        if (uint64_t limit_us = 0; sd_watchdog_enabled(0, &limit_us) > 0)
            interval_ = std::min<Clock::duration>(interval_, std::chrono::microseconds{limit_us / 3});
#endif
        notify("READY=1");
    }

    void tick(Daemon& daemon) {
        if (daemon.stopping() && !std::exchange(told_stopping_, true)) notify("STOPPING=1");
        if (Clock::now() < next_) return;
        next_ = Clock::now() + interval_;
        const Totals totals = daemon.totals();
        const std::string message = fmt::format(
            "WATCHDOG=1\nSTATUS=health {}; {} series, {} frames written{}", name_of(daemon.problems().health),
            totals.series_finished, totals.frames_written, daemon.stopping() ? "\nEXTEND_TIMEOUT_USEC=30000000" : "");
        notify(message);
    }

private:
    /// In the form of sd_notify(3).
    static void notify(const std::string& message) {
#if BEAMBROKER_WITH_SYSTEMD
        sd_notify(0, message.c_str());
#else
        if (message != "READY=1" || std::getenv("NOTIFY_SOCKET") == nullptr) return;
        log::warning(
            "systemd waits to hear that the daemon is ready, but this program was built without libsystemd; install "
            "libsystemd-dev and build again, or give the unit Type=exec and no watchdog");
#endif
    }

    Clock::duration interval_ = std::chrono::seconds{2};
    Clock::time_point next_;
    bool told_stopping_ = false;
};

}  // namespace beambroker::cli
