#pragma once

#include <string>

namespace beambroker {
class Daemon;
}

namespace beambroker::http {

/// In Prometheus' text format, 0.0.4. `process` is a word that differs each time that the daemon starts.
std::string metrics_of(Daemon& daemon, const std::string& process);

}  // namespace beambroker::http
