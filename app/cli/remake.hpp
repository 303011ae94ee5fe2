#pragma once

#include "app/cli/stored_analysis.hpp"
#include "config/load.hpp"
#include "writer/recover.hpp"

namespace beambroker::cli {

/// For `recover`: analyses a series' frames again, with the settings that its master has stored, and the `compute` of
/// `own`. Whatever goes wrong with that is a warning in the report.
RemakeResults results_remaker(const SettingsSources& own, const StoredStates& states);

}  // namespace beambroker::cli
