#pragma once

#include "analysis/technique.hpp"

namespace beambroker {

TechniquePtr beam_technique();

}  // namespace beambroker
