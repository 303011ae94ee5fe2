#include <cstdlib>

#include "app/cli/service_manager.hpp"
#include "core/log.hpp"

namespace beambroker::cli::service_manager {

void notify(const std::string& message) {
    if (message != "READY=1" || std::getenv("NOTIFY_SOCKET") == nullptr) return;
    log::warning(
        "systemd waits to hear that the daemon is ready, but this program was built without libsystemd; install "
        "libsystemd-dev and build again, or give the unit Type=exec and no watchdog");
}

std::optional<std::chrono::microseconds> watchdog_limit() {
    return std::nullopt;
}

}  // namespace beambroker::cli::service_manager
