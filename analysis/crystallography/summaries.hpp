#pragma once

#include "analysis/crystallography/grid/grid.hpp"
#include "analysis/crystallography/index/sweep_model.hpp"
#include "core/report.hpp"

/// The crystallographic parts of a series' status.
namespace beambroker {

Json to_json(const GridReport& report);
Json to_json(const SweepReport& report);

/// /entry/grid, for a map that has its answer: the values of its status, and the map itself.
std::vector<SeriesResult> results_of(const GridMap& map);
/// For the results file and the exports.
std::vector<SeriesResult> results_of(const SweepReport& sweep);

/// Adds lines for those that a series' JSON has.
void put_crystals_into_words(const Json& series, std::vector<std::string>& lines);

}  // namespace beambroker
