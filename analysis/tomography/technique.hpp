#pragma once

#include "analysis/technique.hpp"

namespace beambroker {

TechniquePtr tomography_technique();

}  // namespace beambroker
