#include "analysis/crystallography/index/bravais.hpp"
#include "analysis/crystallography/index/fit_sums.hpp"
#include "analysis/crystallography/index/indexer.hpp"
#include "analysis/crystallography/index/judge.hpp"

/// Vectors of each axis' length are looked for in all directions. Two that lie at the cell's angle fix the third.
namespace beambroker::indexing {
namespace {

/// Random spots reach about 22.
constexpr double least_evidence = 28;
constexpr size_t cells_tried = 6;

/// One pass of the search, over lengths that are up to `steps` steps away from an axis' own.
struct Pass {
    Fineness fineness;
    int steps;
    size_t peaks;

    double step() const { return 0.4 / reach_of(fineness); }
};

/// Two axes that are found, and the place in the cell of the one that is not.
struct Pair {
    size_t spots;
    size_t third;
    const Axis* next;  // the axis after the third, counting round
    const Axis* last;
};

class KnownCell {
public:
    KnownCell(Spots spots, const IndexSettings& settings, Search& search)
        : spots_{spots}, settings_{settings}, search_{search}, cell_{*settings.unit_cell} {
        for (size_t i = 0; i < 3; ++i) {
            const auto equal = [&](double other) { return std::abs(other / cell_.lengths_A[i] - 1) < 0.004; };
            family_[i] = static_cast<size_t>(std::ranges::find_if(cell_.lengths_A, equal) - cell_.lengths_A.begin());
            family_[i] = family_[family_[i]];
        }
        for (size_t i = 0; i < std::min<size_t>(spots.size(), most_searched_spots); ++i) {
            request_.spots[i][0] = static_cast<float>(spots[i].x);
            request_.spots[i][1] = static_cast<float>(spots[i].y);
            request_.spots[i][2] = static_cast<float>(spots[i].z);
        }
    }

    Answer index() {
        const auto steps = [&](Fineness fineness) {
            return static_cast<int>(std::lround(settings_.length_tolerance / Pass{fineness}.step()));
        };
        Answer answer;
        for (const Pass& pass : {Pass{Fineness::coarse, std::min(1, steps(Fineness::coarse)), 10},
                                 Pass{Fineness::coarse, steps(Fineness::coarse), 24},
                                 Pass{Fineness::fine, std::min(3, steps(Fineness::fine)), 24}}) {
            if (!find_axes(pass)) continue;
            const Answer next = best_cell();
            if (next.status == Status::indexed) return next;
            if (next.status != Status::no_lattice) answer = next;
        }
        return answer;
    }

    /// Whether a cell that was refused fitted far beyond chance, as it does when two of its axes hold.
    bool came_near() const { return came_near_; }

    bool within_tolerances(const Lattice& lattice) const { return mismatch(lattice) <= 1; }

private:
    /// False if the pass could add nothing. As many axes as fit go into one request, since each waits for the device.
    bool find_axes(const Pass& pass) {
        std::vector<size_t> axes;
        for (size_t axis = 0; axis < 3; ++axis) {
            const size_t coarse = searched_spots(axis, Fineness::coarse);
            const bool gains = pass.fineness == Fineness::coarse ||
                               (coarse < 100 && 2 * searched_spots(axis, pass.fineness) > 3 * coarse);
            if (family_[axis] == axis && gains) axes.push_back(axis);
        }
        const size_t shells = 2 * static_cast<size_t>(pass.steps) + 1;
        for (std::span rest{axes}; !rest.empty();) {
            const std::span some = rest.first(std::min(rest.size(), ShellRequest::most_shells / shells));
            rest = rest.subspan(some.size());
            request_.shell_count = 0;
            for (const size_t axis : some) {
                const auto count = static_cast<uint32_t>(searched_spots(axis, pass.fineness));
                for (int step = -pass.steps; step <= pass.steps; ++step) {
                    const auto length_A = static_cast<float>(cell_.lengths_A[axis] * (1 + step * pass.step()));
                    request_.shells[request_.shell_count++] = {length_A, count};
                }
            }
            const std::span<const ShellPeak> peaks = search_.shells(request_, pass.fineness);
            const size_t each = peaks.size() / some.size();
            for (size_t i = 0; i < some.size(); ++i) {
                lock_peaks(found_[some[i]], pass, std::span{request_.shells}.subspan(i * shells, shells),
                           peaks.subspan(i * each, each));
            }
        }
        return !axes.empty();
    }

    size_t searched_spots(size_t axis, Fineness fineness) const {
        return within_reach(spots_, cell_.lengths_A[axis], reach_of(fineness)).size();
    }

    void lock_peaks(std::vector<Axis>& found, const Pass& pass, std::span<const ShellRequest::Shell> shells,
                    std::span<const ShellPeak> peaks) const {
        const size_t tiles = peaks.size() / shells.size();
        // Each tile's best: its bits, and below them its shell and tile.
        std::vector<uint64_t> best(tiles);
        for (size_t shell = 0; shell < shells.size(); ++shell) {
            for (size_t tile = 0, i = shell * tiles; tile < tiles; ++tile, ++i) {
                const bool better = shell == 0 || peaks[i].bits > best[tile] >> 32;
                best[tile] = better ? uint64_t{peaks[i].bits} << 32 | shell << 16 | tile : best[tile];
            }
        }
        std::ranges::partial_sort(best, best.begin() + static_cast<std::ptrdiff_t>(pass.peaks), std::greater{});
        for (const uint64_t peak : std::span{best}.first(pass.peaks)) {
            const size_t shell = peak >> 16 & UINT16_MAX;
            const auto tile = static_cast<uint32_t>(peak & UINT16_MAX);
            const Vec3 direction =
                Directions::of(pass.fineness)[tile * Directions::tile + peaks[shell * tiles + tile].in_tile()];
            add_axis(found, lock_axis(shells[shell].length_A * direction, spots_, reach_of(pass.fineness)));
        }
    }

    bool at_angle(Vec3 one, Vec3 other, double angle_deg) const {
        // Before the cell is fitted, an axis near the beam is uncertain.
        const double slack = radians(settings_.angle_tolerance_deg + 1.5) * std::sin(radians(angle_deg));
        return std::abs(dot(one, other) / (length(one) * length(other)) - std::cos(radians(angle_deg))) < slack;
    }

    std::vector<Pair> pairs() const {
        std::vector<Pair> all;
        for (size_t third = 0; third < 3; ++third) {
            const double angle_deg = cell_.angles_deg[third];
            for (const Axis& next : found_[family_[(third + 1) % 3]]) {
                for (const Axis& last : found_[family_[(third + 2) % 3]]) {
                    if (at_angle(next.vector, last.vector, angle_deg) ||
                        at_angle(next.vector, -1 * last.vector, angle_deg)) {
                        all.push_back({(next.spots & last.spots).count(), third, &next, &last});
                    }
                }
            }
        }
        std::ranges::sort(all, std::greater{},
                          [](const Pair& pair) { return std::tie(pair.spots, pair.third, pair.next, pair.last); });
        return all;
    }

    /// The third axis is known but for its height above the other two, which is scanned.
    Axis third_axis(size_t third, Vec3 next, Vec3 last, Spots on_both) const {
        const Lattice upright = Lattice::of(cell_);
        const Vec3 own_next = upright.axes[(third + 1) % 3];
        const Vec3 own_last = upright.axes[(third + 2) % 3];
        const Vec3 parts =
            Lattice{{own_next, own_last, unit(cross(own_next, own_last))}}.reciprocal().indices_of(upright.axes[third]);
        const Vec3 foot = parts.x * next + parts.y * last;
        const Vec3 height = parts.z * unit(cross(next, last));

        constexpr double reach = 60;
        const Spots used = within_reach(on_both, cell_.lengths_A[third], reach);
        const double step = 0.25 / std::min(reach, parts.z * length(used.back()) + 1);
        const int steps = static_cast<int>(settings_.length_tolerance / step) + 1;
        const std::vector<double> errors =
            scan_planes(foot + (1 - steps * step) * height, step * height, 2 * static_cast<size_t>(steps) + 1, used);
        const auto best = static_cast<double>(std::ranges::min_element(errors) - errors.begin() - steps);
        const Axis scanned = lock_axis(foot + (1 + best * step) * height, on_both, reach / 2);
        if (3 * scanned.spots.count() > 2 * on_both.size()) return scanned;
        // An angle that differs from the cell's puts all but the innermost spots out of phase.
        const Axis from_inside = lock_axis(foot + height, on_both, 8);
        return from_inside.score > scanned.score ? from_inside : scanned;
    }

    /// The cells of the best pairs, with the number of the first spots that each indexes.
    std::vector<std::pair<size_t, Lattice>> cells() const {
        std::vector<std::pair<size_t, Lattice>> all;
        size_t most = 0;
        const std::vector<Pair> ranked = pairs();
        for (const Pair& pair : std::span{ranked}.first(std::min(ranked.size(), 2 * cells_tried))) {
            if (pair.spots < settings_.min_spots || 4 * pair.spots < 3 * most) break;
            if (std::ranges::any_of(all, [&](const auto& cell) { return holds(cell, pair); })) continue;
            std::vector<Vec3> on_both;
            for (size_t i = 0; i < most_searched_spots; ++i) {
                if (pair.next->spots[i] && pair.last->spots[i]) on_both.push_back(spots_[i]);
            }
            const bool upright = cell_.angles_deg[(pair.third + 1) % 3] == 90 &&  //
                                 cell_.angles_deg[(pair.third + 2) % 3] == 90;
            for (int signs = 0; signs < 4; ++signs) {
                Lattice lattice;
                const Vec3 next = lattice.axes[(pair.third + 1) % 3] = (signs < 2 ? 1 : -1) * pair.next->vector;
                const Vec3 last = lattice.axes[(pair.third + 2) % 3] = (signs % 2 == 0 ? 1 : -1) * pair.last->vector;
                if (!at_angle(next, last, cell_.angles_deg[pair.third])) continue;
                const Axis third = third_axis(pair.third, next, last, on_both);
                lattice.axes[pair.third] = third.vector;
                all.emplace_back(third.spots.count(), lattice);
                most = std::max(most, third.spots.count());
                if (upright) break;  // the other signs give the same lattice
            }
        }
        std::erase_if(all, [&](const auto& cell) { return 5 * cell.first < 4 * most; });
        return all;
    }

    /// Whether a cell already has both axes of the pair, and indexes most of its spots.
    static bool holds(const std::pair<size_t, Lattice>& cell, const Pair& pair) {
        const auto has = [&](const Axis* found) {
            return std::ranges::any_of(cell.second.axes, [&](Vec3 axis) {
                return length(cross(axis, found->vector)) < 0.01 * dot(axis, axis);
            });
        };
        return 4 * cell.first > 3 * pair.spots && has(pair.next) && has(pair.last);
    }

    /// 1 at the tolerances.
    double mismatch(const Lattice& lattice) const {
        const UnitCell cell = lattice.cell();
        double worst = lattice.volume() > 0 ? 0 : 2;
        for (size_t i = 0; i < 3; ++i) {
            worst = std::max({worst, std::abs(cell.lengths_A[i] / cell_.lengths_A[i] - 1) / settings_.length_tolerance,
                              std::abs(cell.angles_deg[i] - cell_.angles_deg[i]) / settings_.angle_tolerance_deg});
        }
        return worst;
    }

    /// Axes of nearly equal length may have been taken for each other, and an angle near 90° for its supplement.
    Lattice nearest_setting(const Lattice& lattice) const {
        std::array<std::vector<Vec3>, 3> choices;
        for (int code = 0; code < 27; ++code) {
            const std::array parts{code % 3 - 1, code / 3 % 3 - 1, code / 9 - 1};
            const Vec3 vector = lattice.at({1.0 * parts[0], 1.0 * parts[1], 1.0 * parts[2]});
            for (size_t i = 0; i < 3; ++i) {
                const double off = std::abs(length(vector) / cell_.lengths_A[i] - 1);
                if (off < settings_.length_tolerance) choices[i].push_back(vector);
            }
        }
        const Lattice upright = Lattice::of(cell_);
        const auto strain = [&](const Lattice& other) {
            double sum = 0;
            for (size_t i = 0; i < 3; ++i) {
                for (const size_t j : {i, (i + 1) % 3}) {
                    const double off = dot(other.axes[i], other.axes[j]) - dot(upright.axes[i], upright.axes[j]);
                    sum += std::pow(off / (cell_.lengths_A[i] * cell_.lengths_A[j]), 2);
                }
            }
            return sum;
        };
        Lattice nearest = lattice;
        double least = strain(lattice) - 1e-9;
        for (const Vec3& a : choices[0]) {
            for (const Vec3& b : choices[1]) {
                for (const Vec3& c : choices[2]) {
                    const Lattice other{{a, b, c}};
                    if (std::abs(other.volume() / lattice.volume() - 1) > 0.01 || strain(other) >= least) continue;
                    nearest = other;
                    least = strain(other) - 1e-9;
                }
            }
        }
        return nearest;
    }

    Answer best_cell() {
        std::optional<Basis> best;
        uint32_t most = 0;
        double best_score = 0;
        for (const auto& [count, rough] : cells()) {
            const Basis basis = fit_basis(nearest_setting(rough), spots_, {settings_.index_tolerance, cell_});
            const uint32_t indexed = basis.count(spots_, settings_.index_tolerance);
            // A centred lattice can have a second cell within the tolerances, which indexes the same spots.
            const double score = indexed * (1 - 0.05 * mismatch(basis.lattice));
            if (!(score > best_score && mismatch(basis.lattice) <= 1)) continue;
            best_score = score;
            best = basis;
            most = indexed;
        }
        return best && most >= settings_.min_spots ? judge(*best) : Answer{};
    }

    Answer judge(const Basis& basis) {
        const Judgement judgement{basis, spots_, settings_.index_tolerance};
        if (judgement.evidence() < least_evidence) return {};
        came_near_ = true;
        if (judgement.indexed() < settings_.min_share * static_cast<double>(spots_.size())) return {};
        if (judgement.larger_cell()) return {Status::cell_too_small};
        if (!judgement.every_axis_holds()) return {};

        // Half a turn about c takes a rhombohedral lattice from the reverse setting to the obverse, and keeps the cell.
        const auto [a, b, c] = basis.lattice.axes;
        const Basis turned{{{-1 * a, -1 * b, c}}, {-basis.offset.x, -basis.offset.y, basis.offset.z}};
        const bool reverse = bravais_of(cell_, 'P') == Bravais{'h', 'P', 'c'} &&
                             settings_.centering.value_or('R') == 'R' &&
                             Judgement{turned, spots_, settings_.index_tolerance}.obeys('R');
        const char centering = reverse ? 'R' : settings_.centering.value_or(judgement.centering());
        if (!reverse && !judgement.obeys(centering)) return {Status::cell_too_small};
        return {Status::indexed,
                {{reverse ? turned : basis, bravais_of(cell_, centering), cell_, judgement.indexed(),
                  judgement.residual()}}};
    }

    Spots spots_;
    const IndexSettings& settings_;
    Search& search_;
    UnitCell cell_;
    std::array<size_t, 3> family_{0, 1, 2};  // the first axis that is as long, whose vectors serve for both
    std::array<std::vector<Axis>, 3> found_;
    ShellRequest request_{};
    bool came_near_ = false;
};

/// Whether half or a third of an axis indexes as many spots. Inner spots lie too nearly in a plane for absences to
/// tell.
bool part_of_an_axis_fits(const Basis& basis, Spots spots, double tolerance) {
    const uint32_t indexed = basis.count(spots, tolerance);
    for (size_t axis = 0; axis < 3; ++axis) {
        for (const double part : {1 / 2.0, 1 / 3.0}) {
            Lattice shorter = basis.lattice;
            shorter.axes.at(axis) = part * shorter.axes.at(axis);
            const Vec3 offset = shorter.indices_of(basis.lattice.reciprocal().at(basis.offset));
            if (Basis{shorter, offset}.count(spots, tolerance) >= indexed) return true;
        }
    }
    return false;
}

/// The mosaic blurs a long axis' planes more the further out they lie, until only the innermost spots show it clearly.
/// It is taken from those, if the others bear it out.
std::optional<Solution> from_innermost(size_t count, Spots spots, const IndexSettings& settings, Search& search) {
    if (spots.size() < 2 * count) return std::nullopt;
    const double tolerance = settings.index_tolerance;
    KnownCell innermost{spots.first(count), settings, search};
    const Answer inner = innermost.index();
    if (inner.lattices.empty()) return std::nullopt;
    Solution found = inner.lattices.front();
    if (!Judgement{found.basis, spots.first(count), tolerance}.every_axis_surely_holds()) return std::nullopt;
    if (part_of_an_axis_fits(found.basis, spots.first(count), tolerance)) return std::nullopt;

    for (size_t used = 2 * count; used < 2 * spots.size(); used *= 2) {
        found.basis =
            fit_basis(found.basis.lattice, spots.first(std::min(used, spots.size())), {tolerance, found.ideal});
    }
    if (!innermost.within_tolerances(found.basis.lattice)) return std::nullopt;
    const Judgement whole{found.basis, spots, tolerance};
    found.spots = whole.indexed();
    found.residual = whole.residual();
    const bool borne_out = found.spots >= settings.min_share * static_cast<double>(spots.size()) &&
                           !whole.larger_cell() &&
                           Judgement{found.basis, spots.subspan(count), tolerance}.every_axis_beats_chance();
    return borne_out ? std::optional{found} : std::nullopt;
}

}  // namespace

Answer index_known_cell(Spots spots, const IndexSettings& settings, Search& search) {
    KnownCell all{spots, settings, search};
    Answer answer = all.index();
    if (answer.status != Status::no_lattice || !all.came_near()) return answer;
    for (const size_t count : {100U, 50U}) {
        if (const auto found = from_innermost(count, spots, settings, search)) return {Status::indexed, {*found}};
    }
    return answer;
}

}  // namespace beambroker::indexing
