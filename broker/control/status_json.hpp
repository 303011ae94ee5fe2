#pragma once

#include "broker/publish/publisher.hpp"
#include "broker/series/status.hpp"
#include "core/json.hpp"

namespace beambroker {

class Daemon;

Json to_json(const SeriesStatus& series);

/// Adds to `reply` all that the `status` command gives. It never waits for the disk, the analysis or the detector.
void add_status(Daemon& daemon, Json& reply);

}  // namespace beambroker
