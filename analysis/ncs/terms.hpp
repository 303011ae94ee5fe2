#pragma once

#include <span>
#include <vector>

#include "analysis/ncs/ncs.hpp"

namespace beambroker::ncs {

/// The cost of one tile is `likelihood` + alpha * `noise`.
struct Terms {
    double likelihood = 0;
    double noise = 0;
    std::vector<float> likelihood_gradient;
    std::vector<float> noise_gradient;
};

/// With the model's mask, and by the CPU solver's own arithmetic. Each array is one tile, in electrons; it throws if
/// one is not.
Terms terms_of(const Model& model, std::span<const float> signal, std::span<const float> gamma,
               std::span<const float> estimate);

}  // namespace beambroker::ncs
