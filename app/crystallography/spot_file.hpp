#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/crystallography/sweep/joiner.hpp"

namespace beambroker {

/// Spots that another program has found.
struct SpotFile {
    // Of a still.
    std::optional<UnitCell> cell;
    std::vector<Vec3> vectors;
    // Of a rotation series.
    std::optional<indexing::Experiment> experiment;
    std::vector<sweep::JoinedSpot> spots;

    size_t size() const { return vectors.size() + spots.size(); }
};

/// A reciprocal vector in 1/Å on each line, with the beam along z. The first line may hold the cell's three axes.
SpotFile parse_vector_list(std::string_view text);

SpotFile parse_xds_spots(std::string_view spot_xds, std::string_view xds_inp);

/// A file whose name ends in .XDS is XDS's, and has its XDS.INP beside it. Errors name the file.
SpotFile read_spot_file(const std::string& path);

}  // namespace beambroker
