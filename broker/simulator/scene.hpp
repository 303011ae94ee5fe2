#pragma once

#include "broker/simulator/phantom.hpp"
#include "broker/simulator/solution.hpp"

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
