#pragma once

#include <string>

namespace beambroker {
class Daemon;
}

namespace beambroker::http {

/// In Prometheus' text format, 0.0.4.
std::string metrics_of(Daemon& daemon);

}  // namespace beambroker::http
