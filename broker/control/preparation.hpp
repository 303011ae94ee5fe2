#pragma once

#include "analysis/preparation.hpp"
#include "config/load.hpp"
#include "config/request_fields.hpp"

namespace beambroker {

/// Reads a `prepare` request. Looking a group up may ask a directory server, and so may wait.
Preparation read_preparation(const Fields& request, const SettingsSources& sources);

}  // namespace beambroker
