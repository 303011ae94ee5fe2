#pragma once

#include "analysis/crystallography/merge/errors.hpp"

/// Both set each row's scale and each crystal's course, and give the error model that goes with them.
namespace beambroker::merging {

/// A sweep's scale and B follow its angle smoothly, and its absorption the direction in which a ray leaves the crystal.
/// B is 0 where the first sweep begins.
ErrorModel scale_sweeps(Table& table, const Uniques& uniques, const Threads& threads);

/// Each still has a scale and a B. If its exposure is known, its orientation, strain and mosaic are refined with them,
/// which also changes each row's `place`. The median B is 0.
ErrorModel scale_stills(Table& table, const Uniques& uniques, const Threads& threads);

/// What a still's row is expected to be multiplied by, before any refinement.
double unrefined_partiality(const Source& source, double place, double inverse_d2);

/// A first scale for each crystal, from its mean intensity beside that of all at the same resolution.
std::vector<double> rough_scales(const Table& table, const Uniques& uniques);

}  // namespace beambroker::merging
