#pragma once

#include <string>
#include <vector>

#include "core/series.hpp"

namespace beambroker {

/// The HDF5 datasets that hold a scan's image keys and angles, each as "FILE::/DATASET", or as "/DATASET" in the first
/// input. One may be empty.
struct NamedLists {
    std::string image_keys;
    std::string angles;
};

/// What is not named comes from the inputs' own plan. Without one, all frames are projections, or have no angle.
ScanPlanPtr read_named_plan(const std::vector<std::string>& inputs, const NamedLists& names,
                            std::vector<std::string>& warnings);

}  // namespace beambroker
