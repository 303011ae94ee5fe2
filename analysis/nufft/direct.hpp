#pragma once

#include "analysis/nufft/host_plan.hpp"

namespace beambroker::nufft {

/// The relative L2 error of a transform's `output` against the direct sums in double precision, over `samples` of its
/// elements, picked at random, or over all if it has no more. Each costs one sum over the input.
template <class Real>
double measure_error(const Layout& layout, Direction direction, const std::vector<Real>& nodes,
                     const Array<std::complex<Real>>& input, const Array<std::complex<Real>>& output, size_t samples);

}  // namespace beambroker::nufft
