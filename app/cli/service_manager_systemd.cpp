#include <systemd/sd-daemon.h>

#include "app/cli/service_manager.hpp"

namespace beambroker::cli::service_manager {

void notify(const std::string& message) {
    sd_notify(0, message.c_str());
}

std::optional<std::chrono::microseconds> watchdog_limit() {
    uint64_t limit_us = 0;
    if (sd_watchdog_enabled(0, &limit_us) <= 0) return std::nullopt;
    return std::chrono::microseconds{limit_us};
}

}  // namespace beambroker::cli::service_manager
