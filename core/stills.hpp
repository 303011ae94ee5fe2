#pragma once

#include <utility>

#include <fmt/core.h>

#include "core/series.hpp"
#include "core/text.hpp"

namespace beambroker {

/// Takes the turn out of a header, and gives a warning for each axis that had one. `reason` ends it.
inline void hold_still(SeriesHeader& header, std::string_view reason) {
    for (GoniometerAxis& axis : header.goniometer) {
        if (axis.increment_deg == 0) continue;
        axis.starts_deg.clear();
        axis.ends_deg.clear();
        header.warnings.push_back(fmt::format("the detector has {} turn by {} degrees a frame, but {}",
                                              printable(axis.name), std::exchange(axis.increment_deg, 0), reason));
    }
}

}  // namespace beambroker
