#pragma once

#include <chrono>
#include <optional>
#include <string>

/// The daemon's line to systemd. Outside a service it does nothing.
namespace beambroker::cli::service_manager {

/// Sends a message in the form of sd_notify(3).
void notify(const std::string& message);

/// How long the daemon may be silent before it is taken for hung, if there is a limit.
std::optional<std::chrono::microseconds> watchdog_limit();

}  // namespace beambroker::cli::service_manager
