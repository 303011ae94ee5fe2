#pragma once

#include <string>

#include <nlohmann/json_fwd.hpp>

#include "broker/series/events.hpp"
#include "broker/series/status.hpp"

namespace beambroker {

using Json = nlohmann::ordered_json;

/// As the status socket and the live sockets' end message give it.
Json to_json(const SeriesReport& report);
Json to_json(const BeamReport& beam);
Json to_json(const SeriesStatus& series);
Json to_json(const Event& event);

/// JSON text, whatever bytes its strings hold.
std::string dump(const Json& value, int indent = -1);

}  // namespace beambroker
