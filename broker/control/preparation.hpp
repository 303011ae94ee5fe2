#pragma once

#include "broker/control/fields.hpp"
#include "broker/series/booking.hpp"
#include "config/load.hpp"

namespace beambroker {

/// Reads a `prepare` request. Looking a group up may ask a directory server, and so may wait.
Preparation read_preparation(const Fields& request, const SettingsSources& sources);

}  // namespace beambroker
