#pragma once

#include <memory>
#include <variant>

#include "analysis/azint/azint.hpp"
#include "analysis/beam/beam_stage.hpp"
#include "analysis/figures/figures.hpp"
#include "analysis/index/index.hpp"
#include "analysis/integrate/integrate.hpp"
#include "analysis/ncs/stage.hpp"
#include "analysis/pixels/pixels.hpp"
#include "analysis/roi/roi.hpp"
#include "analysis/spots/spots.hpp"
#include "analysis/tomography/stage.hpp"

namespace beambroker {

template <class... Stage>
using OneOf = std::variant<std::shared_ptr<const Stage>...>;

/// Every stage, in the order that they run.
using AnyStage = OneOf<PixelStage, AzintStage, SpotStage, IndexStage, RoiStage, FigureStage, IntegrateStage, BeamStage,
                       NcsStage, TomographyStage>;

}  // namespace beambroker
