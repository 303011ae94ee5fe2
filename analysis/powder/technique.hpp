#pragma once

#include "analysis/technique.hpp"

namespace beambroker {

TechniquePtr powder_technique();

}  // namespace beambroker
