#pragma once

#include "core/series.hpp"

namespace beambroker {

/// Scan systems that do not use `prepare` put the file's name, and sometimes the sample's, in the start message's
/// user data. The name is not checked here: the writer decides whether it is safe.
void take_names_from_user_data(SeriesHeader& header);

}  // namespace beambroker
