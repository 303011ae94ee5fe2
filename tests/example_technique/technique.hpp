#pragma once

#include "analysis/technique.hpp"

namespace beambroker {

TechniquePtr bright_technique();

}  // namespace beambroker
