#pragma once

#include "broker/control/report_json.hpp"
#include "core/tomography.hpp"

namespace beambroker {

Json to_json(const tomography::Report& report);

}  // namespace beambroker
