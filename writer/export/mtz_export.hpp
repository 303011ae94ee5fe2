#pragma once

#include <optional>
#include <string>

#include "core/crystal.hpp"
#include "core/series.hpp"
#include "writer/series_paths.hpp"

namespace beambroker {

struct IndexedRotation {
    Scan scan;
    Crystal crystal;  ///< with the scan's axis at 0
    double wavelength_A = 0;
    double distance_mm = 0;  ///< refined
};

/// The space group of an MTZ file: `wanted` if the crystal fits it, or else the lowest one without a mirror that has
/// the crystal's lattice. Where the axes are in no setting of that one, it has only their centring, or is P 1.
std::string mtz_space_group(const Crystal& crystal, const std::optional<std::string>& wanted);

/// Writes NAME.mtz from the reflections in the closed results file of a rotation series of `frames`. The file appears
/// whole or not at all, and never in place of another.
void export_mtz(const SeriesPaths& paths, const SeriesHeader& header, uint64_t frames, const IndexedRotation& model,
                const std::string& space_group);

}  // namespace beambroker
