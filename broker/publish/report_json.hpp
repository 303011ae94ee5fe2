#pragma once

#include "core/json.hpp"

namespace beambroker {

/// As the status socket and the live sockets' end message give it.
Json to_json(const SeriesReport& report);

}  // namespace beambroker
