#pragma once

#include "analysis/technique.hpp"

namespace beambroker {

TechniquePtr shared_stages();

}  // namespace beambroker
