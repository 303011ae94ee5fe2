#pragma once

#include "analysis/technique.hpp"

namespace beambroker {

TechniquePtr scmos_technique();

}  // namespace beambroker
