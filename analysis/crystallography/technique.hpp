#pragma once

#include "analysis/technique.hpp"

namespace beambroker {

TechniquePtr crystallography_technique();

}  // namespace beambroker
