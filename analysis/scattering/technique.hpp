#pragma once

#include "analysis/scattering/buffers.hpp"
#include "analysis/technique.hpp"

namespace beambroker {

TechniquePtr scattering_technique(saxs::CurveFiles files);

}  // namespace beambroker
