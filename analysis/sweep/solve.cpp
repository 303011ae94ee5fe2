#include "analysis/sweep/solve.hpp"

#include <limits>

#include <fmt/core.h>

#include "analysis/index/bravais.hpp"
#include "analysis/integrate/predict.hpp"

namespace beambroker::sweep {
namespace {

using namespace indexing;

/// The search begins with the innermost, and among all spots those would be stray ones round the beam stop.
constexpr size_t spots_searched = 1500;
constexpr double obliquity_deg = 0.6;

/// A strong spot's extent in angle, about the angle that the model gives it.
struct Extent {
    double inverse_d;
    double frames_per_inv_A;
    double mean_square;
};

/// Weak spots show only their middles, so the strongest third is used. `spots` has the strongest first.
std::vector<Extent> extents_of(const SweepModel& model, std::span<const JoinedSpot> spots,
                               const std::vector<bool>& indexed) {
    const Experiment experiment{model.geometry, model.scan};
    const Lattice reciprocal = model.crystal.lattice.reciprocal();
    const size_t wanted = std::clamp<size_t>(model.crystal.spots / 3, 10, 500);
    std::vector<Extent> extents;
    for (const bool cut : {false, true}) {
        for (size_t i = 0; i < spots.size() && extents.size() < (cut ? 5 : wanted); ++i) {
            const Observation& seen = spots[i].seen;
            if (!indexed[i] || seen.cut != cut) continue;
            const Vec3 point =
                reciprocal.at(nearest_whole(model.crystal.lattice.indices_of(experiment.vector_of(seen))));
            const auto crossing =
                integration::crossing_of(rotate(point, model.scan.axis, model.scan.angle_rad(seen.frame)),
                                         model.scan.axis, model.geometry.wavelength_A);
            if (!crossing) continue;
            extents.push_back({length(point), 1 / std::abs(crossing->rate_inv_A * model.scan.increment_rad),
                               std::pow(crossing->turn_rad / model.scan.increment_rad, 2) + spots[i].frame_variance});
        }
    }
    return extents;
}

/// The most likely mosaic on a grid. Counting in whole frames adds a twelfth to every variance.
Mosaic mosaic_of(std::span<const Extent> extents) {
    constexpr int steps = 40;
    Mosaic best;
    double least = std::numeric_limits<double>::infinity();
    for (int size = 0; size < steps; ++size) {
        for (int spread = 0; spread < steps; ++spread) {
            const Mosaic mosaic{2e-5 * std::pow(1.15, size), radians(0.01) * std::pow(1.15, spread)};
            double cost = 0;
            for (const Extent& extent : extents) {
                const double sigma = mosaic.sigma_inv_A(extent.inverse_d) * extent.frames_per_inv_A;
                const double variance = sigma * sigma + 1.0 / 12;
                cost += std::log(variance) + std::min(extent.mean_square / variance, 9.0);
            }
            if (cost >= least) continue;
            least = cost;
            best = mosaic;
        }
    }
    return best;
}

SweepReport without_model(Status status, size_t spots) {
    return {.absent =
                fmt::format("{} ({} spot{} joined across frames)", describe(status), spots, spots == 1 ? "" : "s")};
}

}  // namespace

SweepReport solve(const Experiment& experiment, std::span<const JoinedSpot> spots, const IndexSettings& settings,
                  Search& search, const SweepModel* earlier) {
    std::vector<JoinedSpot> by_strength{spots.begin(), spots.end()};
    std::ranges::stable_sort(by_strength, std::greater{}, &JoinedSpot::counts);
    std::vector<Observation> seen(spots.size());
    std::ranges::transform(by_strength, seen.begin(), &JoinedSpot::seen);
    const auto refine_from = [&](const Crystal& crystal, const std::optional<UnitCell>& shape) {
        Refined refined =
            refine(experiment, seen, {crystal.lattice}, {settings.index_tolerance, shape}, crystal.detector_shift_m);
        refined.crystal.bravais = crystal.bravais;
        return refined;
    };

    Crystal crystal;
    if (earlier != nullptr) {
        crystal = earlier->crystal;
        crystal.detector_shift_m = earlier->geometry.corner_m - experiment.geometry.corner_m;
    } else {
        const std::span strongest = std::span{seen}.first(std::min(seen.size(), spots_searched));
        const Answer answer = Indexer{settings, search}.first_lattice(experiment.vectors_of(strongest));
        if (answer.lattices.empty()) return without_model(answer.status, spots.size());
        const Solution& found = answer.lattices.front();
        crystal = refine(experiment, seen, found.basis, {settings.index_tolerance, settings.unit_cell}).crystal;
        crystal.bravais = found.bravais;
        if (!settings.unit_cell) {
            // With the geometry refined, the symmetry can be judged more strictly.
            const Lattice free = refine_from(crystal, std::nullopt).crystal.lattice;
            const Conventional setting = conventional(primitive_of(free, found.bravais.centering), obliquity_deg);
            crystal.lattice = setting.lattice;
            crystal.bravais = setting.bravais;
        }
    }
    const Refined refined =
        refine_from(crystal, settings.unit_cell.value_or(symmetrical(crystal.lattice.cell(), crystal.bravais)));
    if (refined.crystal.spots < settings.min_spots) return without_model(Status::no_lattice, spots.size());

    SweepModel model{*experiment.scan, refined.crystal, shifted(experiment.geometry, refined.crystal)};
    model.crystal.mosaic = mosaic_of(extents_of(model, by_strength, refined.indexed));
    return {model, reduced(primitive_of(model.crystal.lattice, model.crystal.bravais.centering)).cell()};
}

}  // namespace beambroker::sweep
