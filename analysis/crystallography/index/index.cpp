#include "analysis/crystallography/index/index.hpp"

#include "analysis/crystallography/index/index_engine.hpp"
#include "analysis/crystallography/index/judge.hpp"
#include "analysis/crystallography/index/refine.hpp"
#include "analysis/crystallography/index/spot_places.hpp"
#include "gpu/device.hpp"

namespace beambroker {
namespace {

using indexing::Observation;
using indexing::Status;

/// The lattices in the order of their usual list, from 1; 0 for axes in no usual setting.
int64_t number_of(const Bravais& bravais) {
    constexpr std::array symbols{"aP", "mP", "mC", "oP", "oC", "oI", "oF", "tP", "tI", "hP", "hR", "cP", "cI", "cF"};
    const auto found = std::ranges::find(symbols, bravais.symbol());
    return found == symbols.end() ? 0 : found - symbols.begin() + 1;
}

void append(std::vector<float>& numbers, const Lattice& lattice) {
    for (const Vec3& axis : lattice.axes) {
        for (const double part : {axis.x, axis.y, axis.z}) numbers.push_back(static_cast<float>(part));
    }
}

/// How far a spot's indices are from whole numbers, once it is turned by as much as the frame and the mosaic allow.
Vec3 misfit_in_sweep(const Crystal& crystal, const Scan& scan, Vec3 spot) {
    const Vec3 motion = crystal.lattice.indices_of(cross(scan.axis, spot));
    const double reach = std::abs(scan.increment_rad) / 2 + 3 * crystal.mosaic.sigma_inv_A(length(spot)) / length(spot);
    return indexing::misfit_along(crystal.lattice.indices_of(spot), motion, reach);
}

std::vector<Observation> left_over(std::span<const Observation> spots, const std::vector<bool>& taken) {
    std::vector<Observation> left;
    for (size_t i = 0; i < spots.size(); ++i) {
        if (!taken[i]) left.push_back(spots[i]);
    }
    return left;
}

std::vector<Observation> listed_spots(const FrameResult& result) {
    const auto& x = *result.find<std::vector<float>>("spot_x_px");
    const auto& y = *result.find<std::vector<float>>("spot_y_px");
    std::vector<Observation> spots(x.size());
    for (size_t i = 0; i < x.size(); ++i) spots[i].at = {x[i] + 0.5, y[i] + 0.5};
    return spots;
}

/// For each listed spot of a still, the first crystal that indexes it, or -1.
std::vector<int32_t> lattices_of_spots(const FrameResult& result, const Geometry& geometry, double tolerance) {
    const std::vector<Observation> spots = listed_spots(result);
    const indexing::SpotVectors positions_m = positions_of(geometry, spots, true);
    std::vector<int32_t> lattices(spots.size(), -1);
    for (int32_t number = 0; const Crystal& crystal : result.crystals) {
        const indexing::SpotVectors misfits = misfits_on_still(positions_m, crystal, geometry.wavelength_A);
        for (size_t i = 0; i < spots.size(); ++i) {
            const bool fits = indexing::greatest_part(misfits.at(i)) < tolerance;
            lattices[i] = lattices[i] < 0 && fits ? number : lattices[i];
        }
        ++number;
    }
    return lattices;
}

}  // namespace

IndexStage::IndexStage(const StageSetup& setup)
    : settings_{setup.settings<IndexSettings>()},
      ice_{setup.settings<SharedSettings>().figures.ice},
      geometry_{setup.inputs.geometry},
      rotation_{setup.inputs.motion != Motion::stills} {
    setup.inputs.require_geometry();
    if (!setup.layout.find_if_any("spot_count")) throw Withheld{"it needs spots; see analysis.spots.enabled"};
    if (setup.inputs.motion == Motion::several_axes) throw Withheld{"more than one axis of the goniometer turns"};
    const SpotSettings& spots = setup.settings<SharedSettings>().spots;
    min_pixels_ = {spots.choose_min_pixels ? SpotSettings::usual_min_pixels : spots.min_pixels};
    if (spots.choose_min_pixels && !rotation_) min_pixels_.insert(min_pixels_.end(), {2, 1});
    spot_columns_.emplace(setup.layout);

    const auto add = [&](const char* key, const char* dataset, ValueType type, const char* unit,
                         const char* description, Shape shape = Shape::scalar, size_t length = 1) {
        return setup.layout.add({key, std::string{"/entry/MX/"} + dataset, type, unit, description, shape, length});
    };
    using enum ValueType;
    indexed_ = add("indexed", "imageIndexed", int32, "", "1 if a lattice accounts for the frame's spots");
    status_ = add("index_status", "indexStatus", int32, "", indexing::describe_statuses().c_str());
    lattice_count_ = add("lattice_count", "nLattices", int32, "", "lattices found");
    lattice_ =
        add("lattice", "latticeIndexed", float32, "angstrom", "a, b and c of the first lattice", Shape::fixed, 9);
    all_lattices_ = add("lattices", "allLattices", float32, "angstrom", "a, b and c of each lattice", Shape::ragged);
    cell_ =
        add("unit_cell", "cellIndexed", float32, "", "its lengths in angstrom, and angles in degrees", Shape::fixed, 6);
    bravais_ = add("bravais_lattice", "bravaisLattice", int32, "",
                   "from 1: aP mP mC oP oC oI oF tP tI hP hR cP cI cF; 0 for an unusual setting");
    spots_ = add("indexed_spots", "nPeaksIndexed", int32, "", "spots outside the ice rings that the lattices index");
    share_ = add("indexed_share", "indexedShare", float32, "", "their share of the spots outside the ice rings");
    residual_ =
        add("index_residual", "indexResidual", float32, "", "rms distance of the first's indices from integers");
    residual_px_ = add("index_residual_px", "positionResidual", float32, "pixel", "rms error of its predictions");
    beam_center_ = add("refined_beam_center_px", "beamCenterRefined", float32, "pixel",
                       "x and y, as fitted with the first", Shape::fixed, 2);
    spot_lattice_ =
        add("spot_lattice", "peakLattice", int32, "", "which lattice indexes the spot, or -1", Shape::ragged);
    too_large_ =
        add("cell_too_large", "cellTooLarge", int32, "", "1 if a still's spots fit a smaller cell than the given one");
    chosen_min_pixels_ = add("min_pixels", "minPixels", int32, "", "the least size of the spots that are listed");
}

std::unique_ptr<Engine> IndexStage::cpu_engine() const {
    return std::make_unique<indexing::IndexEngine>(*this,
                                                   [](const auto& /*fft*/) { return indexing::make_cpu_search(); });
}

void IndexStage::index(FrameWork& work, indexing::Search& search) const {
    FrameResult& result = work.result;
    result.values[chosen_min_pixels_] = int64_t{min_pixels_.front()};
    Status status = Status::awaiting_sweep;
    try {
        if (!rotation_) status = index_still(work, search);
        if (const auto* sweep = work.context.find<SweepInput>(); rotation_ && sweep != nullptr)
            status = apply_sweep(work, sweep->value);
    } catch (const gpu::Error&) {
        throw;  // only the fallback helper can discharge it
    } catch (const std::exception&) {
        result.crystals.clear();
        status = Status::failed;
    }
    if (*result.find<int64_t>("spot_overflow") != 0) status = Status::overflow;
    // A frame that came before its rotation series' lattice has not failed to index, whatever its zeros say.
    if (status == Status::awaiting_sweep) result.provisional = {indexed_, lattice_count_};
    report(work, status);
}

std::vector<Observation> IndexStage::offered(const FrameWork& work, uint32_t min_pixels) const {
    std::vector<Observation> spots;
    spots.reserve(work.spots.size());
    for (const SpotSums& spot : work.spots) {
        if (spot.pixels >= min_pixels) spots.push_back({{spot.x_px() + 0.5, spot.y_px() + 0.5}});
    }
    const indexing::SpotVectors seen = scattering_vectors(
        positions_of(geometry_, spots, geometry_.parallax.use == Parallax::Use::all), geometry_.wavelength_A);
    size_t kept = 0;
    for (size_t i = 0; i < spots.size(); ++i) {
        spots[kept] = spots[i];
        kept += ice_.contain(2 * std::numbers::pi * length(seen.at(i))) ? 0 : 1;
    }
    spots.resize(kept);
    return spots;
}

Status IndexStage::index_still(FrameWork& work, indexing::Search& search) const {
    const indexing::Experiment experiment{geometry_};
    const indexing::Indexer indexer{settings_, search};
    indexing::Answer best;
    std::vector<Observation> best_spots;
    std::vector<Vec3> best_vectors;
    uint32_t chosen = min_pixels_.front();
    double best_score = -1;
    size_t last_count = SIZE_MAX;
    for (const uint32_t min_pixels : min_pixels_) {
        std::vector<Observation> spots = offered(work, min_pixels);
        if (std::exchange(last_count, spots.size()) == spots.size()) continue;
        std::vector<Vec3> vectors = experiment.vectors_of(spots);
        indexing::Answer answer = indexer.first_lattice(vectors);
        const double indexed = answer.lattices.empty() ? 0 : answer.lattices.front().spots;
        const double score = indexed * indexed / static_cast<double>(std::max<size_t>(spots.size(), 1));
        if (score <= best_score) continue;
        best_score = score;
        best = std::move(answer);
        best_spots = std::move(spots);
        best_vectors = std::move(vectors);
        chosen = min_pixels;
    }
    if (best.lattices.empty()) return best.status;

    FrameResult& result = work.result;
    const indexing::Solution& first = best.lattices.front();
    if (settings_.unit_cell &&
        is_too_large(first.basis, first.bravais.centering, best_vectors, settings_.index_tolerance)) {
        return Status::cell_too_large;
    }
    const auto offered_count = static_cast<double>(best_spots.size());
    for (std::vector<indexing::Solution>& found = best.lattices; found.size() > result.crystals.size();) {
        const indexing::Basis& basis = found.back().basis;
        const indexing::RefineOptions options{settings_.index_tolerance, found.back().ideal, found.back().bravais};
        indexing::Refined refined = refine(experiment, best_spots, basis, options);
        // It takes longer than all the rest, so it is kept for a beam centre that is plainly off.
        if (indexing::greatest_part(basis.offset) > 0.2)
            refined = at_best_origin(experiment, best_spots, refined, options);
        const auto is_alike = [&](const Crystal& other) {
            return indexing::alike(other.lattice, refined.crystal.lattice);
        };
        if (refined.crystal.spots < settings_.min_spots || std::ranges::any_of(result.crystals, is_alike)) break;
        refined.crystal.share = refined.crystal.spots / offered_count;
        result.crystals.push_back(refined.crystal);
        best_spots = left_over(best_spots, refined.indexed);
        if (const auto next = indexer.next_lattice(experiment.vectors_of(best_spots), found)) found.push_back(*next);
    }
    if (result.crystals.empty()) return Status::no_lattice;
    if (chosen != min_pixels_.front()) spot_columns_->report(work.spots, chosen, result);
    result.values[chosen_min_pixels_] = int64_t{chosen};
    result.values[spot_lattice_] = lattices_of_spots(result, geometry_, settings_.index_tolerance);
    return Status::indexed;
}

Status IndexStage::apply_sweep(FrameWork& work, const SweepModel& sweep) const {
    FrameResult& result = work.result;
    Crystal& crystal = result.crystals.emplace_back(sweep.crystal);
    const double middle = static_cast<double>(result.frame_id) + 0.5;
    crystal.lattice = crystal.lattice.turned(sweep.scan.axis, sweep.scan.angle_rad(middle));
    const indexing::Experiment unturned{sweep.geometry};
    const auto misfit_of = [&](const Observation& spot) {
        return misfit_in_sweep(crystal, sweep.scan, unturned.vector_of(spot));
    };
    const auto fits = [&](Vec3 misfit) { return indexing::greatest_part(misfit) < settings_.index_tolerance; };
    std::vector<int32_t> lattices;
    for (const Observation& spot : listed_spots(result)) lattices.push_back(fits(misfit_of(spot)) ? 0 : -1);
    result.values[spot_lattice_] = std::move(lattices);

    const std::vector<Observation> spots = offered(work, min_pixels_.front());
    double squares = 0;
    crystal.spots = 0;
    for (const Observation& spot : spots) {
        const Vec3 misfit = misfit_of(spot);
        if (!fits(misfit)) continue;
        ++crystal.spots;
        squares += dot(misfit, misfit);
    }
    crystal.residual = std::sqrt(squares / std::max(crystal.spots, 1U));
    crystal.share = crystal.spots / static_cast<double>(std::max<size_t>(spots.size(), 1));
    if (spots.empty()) return Status::too_few_spots;
    return crystal.spots > 0 && crystal.share >= settings_.min_share ? Status::indexed : Status::no_lattice;
}

void IndexStage::report(FrameWork& work, Status status) const {
    FrameResult& result = work.result;
    const auto* input = rotation_ ? work.context.find<SweepInput>() : nullptr;
    const SweepModel* sweep = input != nullptr ? &input->value : nullptr;
    std::vector<Value>& values = result.values;
    values[indexed_] = int64_t{status == Status::indexed};
    values[status_] = static_cast<int64_t>(status);
    if (!rotation_ && (status == Status::indexed || status == Status::cell_too_large))
        values[too_large_] = int64_t{status == Status::cell_too_large};
    values[lattice_count_] = static_cast<int64_t>(result.crystals.size());
    if (result.crystals.empty()) {
        values[spot_lattice_] = std::vector<int32_t>(static_cast<size_t>(*result.find<int64_t>("spot_count")), -1);
        return;
    }
    std::vector<float> lattices;
    int64_t spots = 0;
    double share = 0;
    for (const Crystal& crystal : result.crystals) {
        append(lattices, crystal.lattice);
        spots += crystal.spots;
        share += crystal.share;
    }
    const Crystal& first = result.crystals.front();
    const std::array cell = first.lattice.cell().numbers();
    values[lattice_] = std::vector<float>{lattices.begin(), lattices.begin() + 9};
    values[all_lattices_] = std::move(lattices);
    values[cell_] = std::vector<float>{cell.begin(), cell.end()};
    values[bravais_] = number_of(first.bravais);
    const PixelPosition center = (sweep ? sweep->geometry : indexing::shifted(geometry_, first)).beam_center();
    values[beam_center_] = std::vector{static_cast<float>(center.x), static_cast<float>(center.y)};
    values[spots_] = spots;
    values[share_] = static_cast<float>(share);
    if (first.spots > 0) values[residual_] = static_cast<float>(first.residual);
    if (!rotation_) values[residual_px_] = static_cast<float>(first.residual_px);
}

}  // namespace beambroker
