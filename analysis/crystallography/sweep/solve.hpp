#pragma once

#include "analysis/crystallography/index/sweep_model.hpp"
#include "analysis/crystallography/sweep/joiner.hpp"

namespace beambroker::sweep {

/// The one lattice of a rotation series, with the beam centre and the distance refined. An `earlier` model is only
/// refined further, so that every reflection keeps its indices. `experiment` has a scan.
SweepReport solve(const indexing::Experiment& experiment, std::span<const JoinedSpot> spots,
                  const IndexSettings& settings, indexing::Search& search, const SweepModel* earlier = nullptr);

/// Where the model has the beam centre far from where it was said to be.
std::vector<std::string> warnings_about(const SweepModel& model, const Geometry& given);

}  // namespace beambroker::sweep
