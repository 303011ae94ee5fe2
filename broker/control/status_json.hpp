#pragma once

#include "broker/control/report_json.hpp"

namespace beambroker {

class Daemon;

/// Adds to `reply` all that the `status` command gives. It never waits for the disk, the analysis or the detector.
void add_status(Daemon& daemon, Json& reply);

}  // namespace beambroker
