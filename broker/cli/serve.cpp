#include <systemd/sd-daemon.h>

#include "broker/cli/commands.hpp"
#include "broker/cli/job.hpp"
#include "broker/daemon.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "core/version.hpp"

namespace beambroker::cli {
namespace {

/// Tells systemd that the daemon is ready, alive, or still writing out its buffer. Outside systemd it does nothing.
class ServiceNotifier {
public:
    ServiceNotifier() {
        uint64_t watchdog_us = 0;
        if (sd_watchdog_enabled(0, &watchdog_us) > 0) {
            interval_ = std::min<Clock::duration>(interval_, std::chrono::microseconds{watchdog_us / 3});
        }
        sd_notify(0, "READY=1");
    }

    void tick(Daemon& daemon) {
        if (daemon.stopping() && !std::exchange(told_stopping_, true)) sd_notify(0, "STOPPING=1");
        if (Clock::now() < next_) return;
        next_ = Clock::now() + interval_;
        const Totals totals = daemon.broker().totals();
        const std::string message = fmt::format(
            "WATCHDOG=1\nSTATUS=health {}; {} series, {} frames written{}", name_of(daemon.problems().health),
            totals.series_finished, totals.frames_written, daemon.stopping() ? "\nEXTEND_TIMEOUT_USEC=30000000" : "");
        sd_notify(0, message.c_str());
    }

private:
    Clock::duration interval_ = std::chrono::seconds{2};
    Clock::time_point next_;
    bool told_stopping_ = false;
};

int run(const SettingsPtr& settings, const SettingsSources& sources, const Signals& signals, ranks::Leader* leader) {
    const log::Session session{settings->log_level};
    bool restarting = false;
    {
        Daemon daemon{settings, sources, Broker::FftProbe::as_needed, leader};
        log::info("beambroker {} is ready{}: input from {}, status on {}, {}{}", program_version(),
                  leader != nullptr ? fmt::format(" on {} ranks", leader->parts().ranks()) : "",
                  join(settings->input.endpoints, ", "), daemon.status_endpoint(),
                  daemon.http_url() ? "page on " + *daemon.http_url() + ", " : "",
                  settings->writer.enabled ? "files in " + settings->writer.directory : "NOTHING IS SAVED");
        for (ServiceNotifier notifier; daemon.tick(); notifier.tick(daemon)) {
            const Signals::Received received = signals.wait(std::chrono::milliseconds{20});
            if (received == Signals::Received::stop) daemon.request_stop();
            if (received == Signals::Received::hangup) daemon.request_reload();
        }
        restarting = daemon.restarting();
    }
    log::info("stopped{}", restarting ? ", to be started again" : "");
    return restarting ? exit_restart : exit_ok;
}

}  // namespace

int serve(const SettingsSources& sources, bool without_mpi) {
    const Job job{without_mpi};
    return job.run(
        [&] { return Job::Work{load_settings(sources), "serve"}; },
        [&](Job::Work& work, ranks::Leader* leader) { return run(work.settings, sources, job.signals(), leader); });
}

}  // namespace beambroker::cli
