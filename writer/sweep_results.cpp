#include "writer/sweep_results.hpp"

namespace beambroker {
namespace {

SeriesResult scalar(const char* name, const char* unit, double value) {
    return {std::string{"/entry/sweep/"} + name, unit, {}, std::vector{value}};
}

SeriesResult list(const char* path, const char* unit, std::vector<double> values) {
    return {path, unit, {values.size()}, std::move(values)};
}

std::vector<double> numbers_of(const UnitCell& cell) {
    const std::array<double, 6> numbers = cell.numbers();
    return {numbers.begin(), numbers.end()};
}

}  // namespace

std::vector<SeriesResult> results_of(const SweepReport& sweep) {
    if (!sweep.model) return {{"/entry/sweep/absent", "", {}, sweep.absent}};
    const Crystal& crystal = sweep.model->crystal;
    const Geometry& geometry = sweep.model->geometry;
    const auto& [a, b, c] = crystal.lattice.axes;
    const PixelPosition center = geometry.beam_center();
    return {list("/entry/MX/unitCell", "", numbers_of(sweep.reduced_cell)),
            list("/entry/sweep/cell", "", numbers_of(crystal.lattice.cell())),
            list("/entry/sweep/lattice", "angstrom", {a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y, c.z}),
            list("/entry/sweep/beam_center", "pixel", {center.x, center.y}),
            {"/entry/sweep/bravais", "", {}, crystal.bravais.symbol()},
            scalar("distance", "mm", 1e3 * geometry.distance_m()),
            scalar("indexed_share", "", crystal.share),
            scalar("residual", "", crystal.residual),
            scalar("residual_px", "pixel", crystal.residual_px),
            scalar("mosaicity", "deg", degrees(crystal.mosaic.spread_rad))};
}

}  // namespace beambroker
