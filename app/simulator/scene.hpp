#pragma once

#include "app/simulator/phantom.hpp"
#include "app/simulator/solution.hpp"

namespace beambroker::simulator {

/// What the simulated detector sees.
struct Scene {
    enum class Kind { crystal, saxs, tomography };

    Kind kind = Kind::crystal;
    CrystalOptions crystal;  ///< also what all kinds share
    SolutionOptions solution;
    PhantomOptions phantom;
};

}  // namespace beambroker::simulator
