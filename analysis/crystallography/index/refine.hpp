#pragma once

#include <span>
#include <vector>

#include "analysis/crystallography/index/indexer.hpp"
#include "core/crystal.hpp"

/// Fits a lattice and the detector's position to where, and in a sweep when, the spots were seen.
namespace beambroker::indexing {

struct Observation {
    PixelPosition at;
    double frame = 0;  ///< in a sweep
    bool cut = false;  ///< the sweep began or ended within it, so its angle is uncertain
};

/// Whether these are of a thin series: one so short that it has hardly a whole reflection, and tells what a still does.
bool is_thin(std::span<const Observation> spots);

/// How the spots were recorded.
struct Experiment {
    Geometry geometry;
    std::optional<Scan> scan;

    /// With the scan's axis at 0.
    Vec3 vector_of(const Observation& spot) const;
    std::vector<Vec3> vectors_of(std::span<const Observation> spots) const;
};

struct Refined {
    Crystal crystal;
    std::vector<bool> indexed;  ///< for each spot
};

struct RefineOptions {
    double tolerance;
    std::optional<UnitCell> shape;  ///< kept where the spots leave the cell open; its size is always free
    Bravais bravais;                ///< is kept more firmly
};

/// The distance of a still or a thin series stays as it is, since the size of the cell would make up for nearly any
/// change.
Refined refine(const Experiment& experiment, std::span<const Observation> spots, const Basis& start,
               const RefineOptions& options, Vec3 shift_m = {});

/// A beam centre that is off by the distance between two spots indexes them all, with every index off by one. Only
/// their scatter on the detector tells, so this moves to neighbouring origins while that falls. `refined` has its
/// centring.
Refined at_best_origin(const Experiment& experiment, std::span<const Observation> spots, Refined refined,
                       const RefineOptions& options);

/// How far a spot's indices are from whole numbers, once it has moved by up to `reach` times `motion`.
Vec3 misfit_along(Vec3 indices, Vec3 motion, double reach);

/// The same, by as much as the crystal's mosaic allows: along its ray, since the middle of a still's reflection need
/// not lie on the Ewald sphere.
Vec3 misfit_on_still(const Basis& basis, const Mosaic& mosaic, Vec3 spot, Vec3 ray);

/// The geometry in which a crystal's reflections are predicted.
inline Geometry shifted(Geometry geometry, const Crystal& crystal) {
    geometry.corner_m = geometry.corner_m + crystal.detector_shift_m;
    return geometry;
}

}  // namespace beambroker::indexing
