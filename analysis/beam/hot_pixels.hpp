#pragma once

#include "analysis/beam/proposal.hpp"

namespace beambroker::beam {

/// Marks the hot pixels in the proposal's mask and counts them, or says why there are none.
void find_hot_pixels(const Sums& sums, const ProposalOptions& options, Proposal& proposal);

}  // namespace beambroker::beam
