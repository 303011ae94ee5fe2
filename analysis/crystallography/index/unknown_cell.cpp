#include <numeric>
#include <utility>

#include "analysis/crystallography/index/bravais.hpp"
#include "analysis/crystallography/index/indexer.hpp"
#include "analysis/crystallography/index/judge.hpp"

/// Lattice vectors show as waves in the projections of the spots. Three that together index the most make the cell.
namespace beambroker::indexing {
namespace {

/// Random spots reach about 30. In rings they can reach more, but then an axis does not hold.
constexpr double least_evidence_without_cell = 42;
constexpr size_t peaks_locked = 96;
constexpr size_t axes_combined = 30;
constexpr size_t bases_tried = 4;
constexpr double shortest_axis_A = 2;
/// A wave's power over the number of spots is exponentially distributed by chance, and reaches about 17 in one search.
constexpr double telling_power = 20;

/// The true error of a sparse still's cell is up to some four times its standard error.
constexpr double greatest_uncertainty = 0.008;
/// Over the tolerance. Spots that a lattice takes in by chance have 1.
constexpr double greatest_residual_of_a_minority = 0.8;

/// Of the inner spots.
constexpr double sure_share = 0.6;

/// A lattice that only shares some planes with the crystal's lacks its strongest vector.
bool has_vector(const Lattice& lattice, Vec3 vector) {
    const Vec3 parts = lattice.reciprocal().indices_of(vector);
    const Vec3 apart = vector - lattice.at(nearest_whole(parts));
    return std::hypot(apart.x, apart.y) < 0.02 * length(vector) && std::abs(apart.z) < 5 + 0.02 * length(vector);
}

struct Candidate {
    Basis basis;
    double evidence = 0;
    bool is_certain = false;
};

class UnknownCell {
public:
    UnknownCell(Spots spots, const IndexSettings& settings, Search& search)
        : spots_{spots},
          searched_{spots.first(std::min<size_t>(spots.size(), most_searched_spots))},
          settings_{settings},
          search_{search} {}

    std::optional<Basis> find() {
        // A long axis stays in phase only among the inner spots, while a short one needs the outer ones to show at all.
        const Spots inner = within_reach(spots_, settings_.max_cell_A, reach_of(Fineness::fine));
        const bool both = 3 * inner.size() < 2 * searched_.size() && static_cast<double>(inner.size()) > telling_power;
        for (const Fineness fineness : {Fineness::coarse, Fineness::fine}) {
            bool telling = find_axes(searched_, fineness);
            if (const auto basis = best_cell()) return basis;
            if (both) {
                telling = find_axes(inner, fineness) || telling;
                if (const auto basis = best_cell()) return basis;
            }
            if (!telling) break;
        }
        return std::nullopt;
    }

private:
    static SpectrumRequest request_for(Spots spots, double period) {
        SpectrumRequest request{.spot_count = static_cast<uint32_t>(spots.size())};
        const double share = 1 / static_cast<double>(spots.size());
        Vec3 mean;
        for (const Vec3& spot : spots) mean = mean + share * spot;
        for (size_t i = 0; i < spots.size(); ++i) {
            const auto fixed = [&](double part) {
                return static_cast<int32_t>(std::llround(part / period * (0x1p32 / Directions::length)));
            };
            request.spots[i][0] = fixed(spots[i].x);
            request.spots[i][1] = fixed(spots[i].y);
            request.spots[i][2] = fixed(spots[i].z);
            const auto [x, y, z] = (1 / period) * (spots[i] - mean);
            const std::array products{x * x, y * y, z * z, x * y, x * z, y * z};
            for (size_t j = 0; j < products.size(); ++j) request.spread[j] += static_cast<float>(share * products[j]);
        }
        return request;
    }

    /// Whether any wave was stronger than chance.
    bool find_axes(Spots spots, Fineness fineness) {
        // Frequencies are then close enough for most spots to stay in phase at the nearest.
        const double period = std::max(2.5 * length(spots[spots.size() * 4 / 5]), 1e-3);
        SpectrumRequest request = request_for(spots, period);
        request.last_frequency =
            static_cast<uint32_t>(std::min<double>(SpectrumRequest::highest_frequency, settings_.max_cell_A * period));
        const std::span<const SpectrumPeak> peaks = search_.spectra(request, fineness);
        std::vector<uint32_t> patches(peaks.size());
        std::iota(patches.begin(), patches.end(), 0);
        std::ranges::partial_sort(patches, patches.begin() + peaks_locked, std::greater{},
                                  [&](uint32_t patch) { return std::pair{peaks[patch].power(), patch}; });
        const double least_power = telling_power * static_cast<double>(spots.size());
        for (const uint32_t patch : std::span{patches}.first(peaks_locked)) {
            if (peaks[patch].power() == 0) break;
            const double length_A = peaks[patch].frequency() / period;
            const Vec3 direction = Directions::of(fineness)[patch * Directions::patch + peaks[patch].in_patch()];
            const double reach = std::min(reach_of(fineness), 0.4 * peaks[patch].frequency());
            const Axis axis = lock_axis(length_A * direction, spots_, reach);
            if (length(axis.vector) >= shortest_axis_A) add_axis(axes_, axis);
            if (peaks[patch].power() > least_power) waves_.emplace_back(length_A * direction, reach);
        }
        return peaks[patches.front()].power() > least_power;
    }

    /// The best, and then the best that stand clear of the plane of those: with one long axis, most lie in it.
    static std::vector<const Axis*> varied(const std::vector<Axis>& axes) {
        std::vector<const Axis*> chosen;
        std::optional<Vec3> normal;
        for (const Axis& axis : axes) {
            const Vec3 direction = unit(axis.vector);
            const Vec3 across = cross(unit(axes.front().vector), direction);
            if (!normal && length(across) > 0.2) normal = unit(across);
            const bool clear = normal && std::abs(dot(*normal, direction)) > 0.2;
            if (chosen.size() < (clear ? axes_combined : axes_combined / 2)) chosen.push_back(&axis);
        }
        return chosen;
    }

    /// Of triples that index about as many spots, the one with the smallest volume comes first.
    std::vector<Lattice> triples(const std::vector<Axis>& found) const {
        const std::vector<const Axis*> axes = varied(found);
        std::vector<std::pair<double, Lattice>> all;
        for (size_t i = 0; i < axes.size(); ++i) {
            for (size_t j = 0; j < i; ++j) {
                const auto on_both = axes[i]->spots & axes[j]->spots;
                for (size_t k = 0; k < j; ++k) {
                    const Lattice lattice{{axes[i]->vector, axes[j]->vector, axes[k]->vector}};
                    const auto [a, b, c] = lattice.axes;
                    const double volume = std::abs(lattice.volume());
                    const size_t spots = (on_both & axes[k]->spots).count();
                    if (spots < settings_.min_spots || volume * volume < 0.01 * dot(a, a) * dot(b, b) * dot(c, c))
                        continue;
                    all.emplace_back(static_cast<double>(spots) * (1 - 0.02 * std::log(volume)), lattice);
                }
            }
        }
        std::vector<Lattice> best;
        while (!all.empty() && best.size() < bases_tried) {
            const auto top = std::ranges::max_element(all, {}, &std::pair<double, Lattice>::first);
            const Lattice lattice = best.emplace_back(reduced(top->second));
            const Lattice reciprocal = lattice.reciprocal();
            const auto belongs = [&](Vec3 axis) {
                const Vec3 parts = reciprocal.indices_of(axis);
                return greatest_part(parts - nearest_whole(parts)) < 0.1;
            };
            all.erase(top);
            std::erase_if(all, [&](const auto& other) { return std::ranges::all_of(other.second.axes, belongs); });
        }
        return best;
    }

    /// Fits the cell, and takes a smaller or a larger one while the spots call for it.
    Candidate settle(Lattice lattice, const Axis& strongest) const {
        for (int round = 0; round < 6; ++round) {
            const auto [shortest_A, longest_A] = std::ranges::minmax(lattice.cell().lengths_A);
            if (!(shortest_A >= shortest_axis_A && longest_A <= 1.5 * settings_.max_cell_A)) break;
            const Basis basis = fit_basis(lattice, spots_, {.tolerance = settings_.index_tolerance, .anywhere = true});
            const Judgement judgement{basis, spots_, settings_.index_tolerance};
            if (judgement.evidence() < least_evidence_without_cell || !judgement.fills_space()) break;
            std::optional<Lattice> other = judgement.smaller_cell();
            if (!other) other = judgement.larger_cell();
            if (other) {
                lattice = reduced(*other);
                continue;
            }
            const double share = judgement.indexed() / static_cast<double>(spots_.size());
            const bool fits_well =
                share > 0.5 || judgement.residual() < greatest_residual_of_a_minority * settings_.index_tolerance;
            const bool sound = judgement.indexed() >= settings_.min_spots && share >= settings_.min_share &&
                               fits_well && judgement.every_axis_surely_holds() && judgement.every_plane_holds() &&
                               has_vector(basis.lattice, strongest.vector);
            if (!sound) break;
            return {basis, judgement.evidence(), judgement.uncertainty() < greatest_uncertainty};
        }
        return {};
    }

    void try_triples(const std::vector<Axis>& axes, Candidate& best) const {
        for (const Lattice& lattice : triples(axes)) {
            const Candidate next = settle(lattice, axes.front());
            // A larger cell has more room for strays, and must earn it.
            const bool larger = best.evidence > 0 && next.basis.lattice.volume() > 0.9 * best.basis.lattice.volume();
            // Of two fits of one lattice, the one that a stray has pulled aside can index as many spots.
            const bool alike = std::abs(next.evidence - best.evidence) < 0.1 * best.evidence &&
                               std::abs(next.basis.lattice.volume() / best.basis.lattice.volume() - 1) < 0.1;
            const bool is_better = alike && next.is_certain != best.is_certain
                                       ? next.is_certain
                                       : next.evidence > (larger ? 1.1 : 1) * best.evidence;
            if (is_better) best = next;
        }
    }

    /// Planes that miss the origin are tried only if need be, because they leave an axis less certain.
    std::optional<Basis> best_cell() {
        Candidate best;
        try_triples(axes_, best);
        const double indexed = best.evidence > 0 ? best.basis.count(searched_, settings_.index_tolerance) : 0;
        if (indexed < sure_share * static_cast<double>(searched_.size())) {
            for (const auto& [rough, reach] : std::exchange(waves_, {})) {
                add_axis(shifted_axes_, lock_axis_anywhere(rough, spots_, reach));
            }
            try_triples(shifted_axes_, best);
        }
        return best.evidence > 0 ? std::optional{best.basis} : std::nullopt;
    }

    Spots spots_;
    Spots searched_;
    const IndexSettings& settings_;
    Search& search_;
    std::vector<Axis> axes_;
    std::vector<std::pair<Vec3, double>> waves_;  // those beyond chance that are yet to be shifted, with their reach
    std::vector<Axis> shifted_axes_;
};

}  // namespace

Answer index_unknown_cell(Spots spots, const IndexSettings& settings, Search& search, double obliquity_deg) {
    const std::optional<Basis> found = UnknownCell{spots, settings, search}.find();
    if (!found) return {};
    const auto [lattice, bravais] = conventional(found->lattice, obliquity_deg);
    const Basis basis{lattice, lattice.indices_of(found->lattice.reciprocal().at(found->offset))};
    const Judgement judgement{basis, spots, settings.index_tolerance};
    if (!(judgement.uncertainty() < greatest_uncertainty)) return {};
    return {Status::indexed,
            {{basis, bravais, symmetrical(lattice.cell(), bravais), judgement.indexed(), judgement.residual()}}};
}

}  // namespace beambroker::indexing
