#pragma once

#include "analysis/crystallography/index/matches.hpp"

/// From all of a frame's spots on the detector to their vectors, in vector code.
namespace beambroker::indexing {

/// A vector for each spot. The last group is filled up with the last spot's.
struct SpotVectors {
    struct alignas(64) Group : MatchGroup::Triples {};
    std::vector<Group> groups;

    Vec3 at(size_t spot) const { return groups[spot / MatchGroup::size].at(spot % MatchGroup::size); }
};

/// As `Geometry::absorbed_at_m`, or else as `position_m`.
SpotVectors positions_of(const Geometry& geometry, std::span<const Observation> spots, bool absorbed);

/// From the incident wave vector to the scattered one.
SpotVectors scattering_vectors(SpotVectors positions_m, double wavelength_A);

/// As `misfit_on_still`, with the detector where the crystal has it.
SpotVectors misfits_on_still(SpotVectors positions_m, const Crystal& crystal, double wavelength_A);

}  // namespace beambroker::indexing
