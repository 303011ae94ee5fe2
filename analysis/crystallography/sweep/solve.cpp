#include "analysis/crystallography/sweep/solve.hpp"

#include <utility>

#include <fmt/core.h>

#include "analysis/crystallography/index/bravais.hpp"
#include "analysis/crystallography/index/judge.hpp"
#include "analysis/crystallography/sweep/mosaic.hpp"

namespace beambroker::sweep {
namespace {

using namespace indexing;

/// The search begins with the innermost, and among all spots those would be stray ones round the beam stop.
constexpr size_t spots_searched = 1500;
constexpr size_t inner_spots_searched = 100;
constexpr double wide_frame_deg = 0.45;
constexpr double obliquity_deg = 0.6;
/// A lattice that indexes more than this ends the search.
constexpr double sure_share = 0.6;

/// Spots that are cut are used only for want of others. `spots` has the strongest first.
std::vector<Extent> extents_of(const SweepModel& model, std::span<const JoinedSpot> spots,
                               const std::vector<bool>& indexed) {
    constexpr size_t least_extents = 5;
    std::vector<Extent> extents;
    for (const bool cut : {false, true}) {
        if (extents.size() >= least_extents) break;
        for (size_t i = 0; i < spots.size() && extents.size() < extents_wanted(model.crystal.spots); ++i) {
            if (!indexed[i] || spots[i].seen.cut != cut) continue;
            if (const auto extent = extent_of(model, spots[i])) extents.push_back(*extent);
        }
    }
    return extents;
}

class Solver {
public:
    Solver(const Experiment& experiment, std::span<const JoinedSpot> spots, const IndexSettings& settings,
           Search& search)
        : experiment_{experiment}, spots_{spots.begin(), spots.end()}, settings_{settings}, search_{search} {
        std::ranges::stable_sort(spots_, std::greater{}, &JoinedSpot::counts);
        for (const JoinedSpot& spot : spots_) seen_.push_back(spot.seen);
    }

    /// All spots together suit a short or a sparse series. But a wrong beam centre is a fixed offset only within a
    /// wedge, wide frames place only the inner spots well enough, and the search without a cell allows for a centre
    /// that is further off. One with its x and y exchanged, as happens between programs, is too far off for any fit.
    SweepReport from_scratch() {
        const Geometry& given = experiment_.geometry;
        Geometry exchanged = given;
        exchanged.place({given.beam_center().y, given.beam_center().x}, given.distance_m());
        const std::vector<Observation> wedge = around_the_strongest(radians(settings_.wedge_deg));
        std::optional<Crystal> best;
        const auto is_sure = [&] { return best && best->share > sure_share; };
        const auto attempt = [&](const Geometry& geometry, std::span<const Observation> searched) {
            if (is_sure()) return;
            std::optional<Crystal> crystal = index({geometry, experiment_.scan}, searched, settings_);
            if (!crystal || (best && crystal->spots < 1.2 * best->spots)) return;
            crystal->detector_shift_m = crystal->detector_shift_m + geometry.corner_m - given.corner_m;
            best = crystal;
        };
        attempt(given, seen_);
        const Status status = status_;
        if (wedge.size() < seen_.size()) attempt(given, wedge);
        if (std::abs(experiment_.scan->increment_rad) >= radians(wide_frame_deg)) attempt(given, innermost());
        if (settings_.unit_cell && !(is_sure() && length(best->detector_shift_m) < 3 * given.pixel_x_m)) {
            IndexSettings any_cell = settings_;
            any_cell.unit_cell.reset();
            any_cell.centering.reset();
            if (const std::optional<Crystal> free = index(experiment_, wedge, any_cell)) {
                // From a wrong origin, even a lattice that indexes every spot can have the wrong centring.
                const std::optional<Crystal> before = std::exchange(best, std::nullopt);
                attempt(shifted(given, *free), seen_);
                if (!best || (before && before->spots > 1.1 * best->spots)) best = before;
            }
        }
        if (given.upright() && given.is_plain()) attempt(exchanged, seen_);
        if (!best) return without_model(status == Status::indexed ? Status::no_lattice : status);

        if (!settings_.unit_cell) {
            // With the geometry refined, the symmetry can be judged more strictly.
            const Lattice free = refined(*best, std::nullopt).crystal.lattice;
            const Conventional setting = conventional(primitive_of(free, best->bravais.centering),
                                                      is_thin(seen_) ? obliquity_on_still_deg : obliquity_deg);
            best->lattice = setting.lattice;
            best->bravais = setting.bravais;
        }
        return report_on(*best);
    }

    SweepReport report_on(const Crystal& rough) const {
        const Refined last =
            refined(rough, settings_.unit_cell.value_or(symmetrical(rough.lattice.cell(), rough.bravais)));
        if (!sound(last.crystal)) return without_model(Status::no_lattice);
        SweepModel model{*experiment_.scan, last.crystal, shifted(experiment_.geometry, last.crystal)};
        if (settings_.unit_cell &&
            is_too_large({model.crystal.lattice}, model.crystal.bravais.centering,
                         Experiment{model.geometry, model.scan}.vectors_of(seen_), settings_.index_tolerance)) {
            return without_model(Status::cell_too_large);
        }
        model.crystal.mosaic = mosaic_of(extents_of(model, spots_, last.indexed));
        return {model, reduced(primitive_of(model.crystal.lattice, model.crystal.bravais.centering)).cell()};
    }

private:
    std::vector<Observation> around_the_strongest(double wedge_rad) const {
        std::vector<Observation> near;
        std::ranges::copy_if(seen_, std::back_inserter(near), [&](const Observation& spot) {
            return std::abs((spot.frame - seen_.front().frame) * experiment_.scan->increment_rad) <= wedge_rad / 2;
        });
        return near;
    }

    std::vector<Observation> innermost() const {
        std::vector<Observation> inner{seen_.begin(),
                                       seen_.begin() + std::min<std::ptrdiff_t>(std::ssize(seen_), spots_searched)};
        std::ranges::stable_sort(inner, {},
                                 [&](const Observation& spot) { return length(experiment_.vector_of(spot)); });
        inner.resize(std::min(inner.size(), inner_spots_searched));
        return inner;
    }

    /// Indexes `searched`, and follows the lattice from there through ever wider wedges.
    std::optional<Crystal> index(const Experiment& experiment, std::span<const Observation> searched,
                                 const IndexSettings& settings) {
        const Answer answer = Indexer{settings, search_}.first_lattice(
            experiment.vectors_of(searched.first(std::min(searched.size(), spots_searched))));
        status_ = answer.status;
        if (answer.lattices.empty()) return std::nullopt;
        const RefineOptions options{settings.index_tolerance, settings.unit_cell};
        Refined first = refine(experiment, searched, answer.lattices.front().basis, options);
        first.crystal.bravais = answer.lattices.front().bravais;
        Crystal crystal = at_best_origin(experiment, searched, std::move(first), options).crystal;
        double wedge_rad = radians(settings_.wedge_deg);
        for (size_t used = searched.size(); used < seen_.size();) {
            wedge_rad *= 3;
            const std::vector<Observation> wider = std::isfinite(wedge_rad) ? around_the_strongest(wedge_rad) : seen_;
            if (std::exchange(used, wider.size()) == wider.size()) continue;
            crystal = refine(experiment, wider, {crystal.lattice}, options, crystal.detector_shift_m).crystal;
        }
        crystal.bravais = answer.lattices.front().bravais;
        return sound(crystal) ? std::optional{crystal} : std::nullopt;
    }

    /// The beam centre is restrained to where the crystal has it, and the distance to the one that was given.
    Refined refined(const Crystal& crystal, const std::optional<UnitCell>& shape) const {
        Experiment moved = experiment_;
        moved.geometry.corner_m.x += crystal.detector_shift_m.x;
        moved.geometry.corner_m.y += crystal.detector_shift_m.y;
        Refined result = refine(moved, seen_, {crystal.lattice},
                                {settings_.index_tolerance, shape, shape ? crystal.bravais : Bravais{}},
                                {0, 0, crystal.detector_shift_m.z});
        Vec3& shift_m = result.crystal.detector_shift_m;
        shift_m = shift_m + moved.geometry.corner_m - experiment_.geometry.corner_m;
        return result;
    }

    /// A lattice that fits only a part of reciprocal space, as under a wrong geometry, has few spots and fits them
    /// badly.
    bool sound(const Crystal& crystal) const {
        const bool fits_well = crystal.share > 0.5 || crystal.residual < 0.6 * settings_.index_tolerance;
        return crystal.spots >= settings_.min_spots && crystal.share >= settings_.min_share && fits_well;
    }

    SweepReport without_model(Status status) const {
        return {.absent = fmt::format("{} ({} spot{} joined across frames)", describe(status), spots_.size(),
                                      spots_.size() == 1 ? "" : "s")};
    }

    const Experiment& experiment_;
    std::vector<JoinedSpot> spots_;  // the strongest first
    std::vector<Observation> seen_;
    const IndexSettings& settings_;
    Search& search_;
    Status status_ = Status::no_lattice;
};

}  // namespace

SweepReport solve(const Experiment& experiment, std::span<const JoinedSpot> spots, const IndexSettings& settings,
                  Search& search, const SweepModel* earlier) {
    Solver solver{experiment, spots, settings, search};
    if (earlier == nullptr) return solver.from_scratch();
    Crystal crystal = earlier->crystal;
    crystal.detector_shift_m = earlier->geometry.corner_m - experiment.geometry.corner_m;
    return solver.report_on(crystal);
}

std::vector<std::string> warnings_about(const SweepModel& model, const Geometry& given) {
    constexpr double far_px = 5;
    std::vector<std::string> warnings;
    const PixelPosition said = given.beam_center();
    const PixelPosition found = model.geometry.beam_center();
    if (std::hypot(found.x - said.x, found.y - said.y) >= far_px) {
        warnings.push_back(
            fmt::format("the spots put the beam centre at ({:.1f}, {:.1f}), but it was given as ({:.1f}, {:.1f})",
                        found.x, found.y, said.x, said.y));
    }
    return warnings;
}

}  // namespace beambroker::sweep
