#pragma once

#include <map>

#include "analysis/plan.hpp"

namespace beambroker {

/// About how many bytes each of a plan's arrays over the pixels holds, by an address that is the same in every plan
/// that shares it.
std::map<const void*, size_t> pixel_arrays_of(const Plan& plan);

}  // namespace beambroker
