#include "analysis/crystallography/index/judge.hpp"

#include <bit>
#include <numeric>
#include <utility>

#include "analysis/crystallography/index/bravais.hpp"

namespace beambroker::indexing {
namespace {

/// Any three spots can be indexed by fitting nine numbers.
constexpr double free_spots = 3;
/// A wrong axis fits three tenths at the usual tolerance. A right one misses many outer spots of a mosaic crystal.
constexpr double least_share_on_an_axis = 0.42;
constexpr double least_share_of_inner_spots = 0.55;
constexpr double least_share_of_a_plane = 0.5;

Miller miller_of(Vec3 whole) {
    return {static_cast<int>(whole.x), static_cast<int>(whole.y), static_cast<int>(whole.z)};
}

Vec3 vector_of(const Miller& indices) {
    return {1.0 * indices[0], 1.0 * indices[1], 1.0 * indices[2]};
}

/// The spots of a still lie on a shallow bowl, so an axis along the beam indexes more of them than an even spread
/// would give. Each spot is turned about the beam by an angle of its own, which keeps the bowl and breaks the lattice.
double measure_chance(const Basis& basis, Spots spots, double tolerance) {
    constexpr size_t trials = 512;
    const double step_cos = std::cos(2.399963229728653);  // the golden angle
    const double step_sin = std::sin(2.399963229728653);
    double cosine = 1;
    double sine = 0;
    double hits = 0;
    for (size_t i = 0; i < trials; ++i) {
        const double next = cosine * step_cos - sine * step_sin;
        sine = sine * step_cos + cosine * step_sin;
        cosine = next;
        const Vec3 spot = spots[i * spots.size() / trials];
        const Vec3 turned{cosine * spot.x - sine * spot.y, sine * spot.x + cosine * spot.y, spot.z};
        hits += basis.misfit(turned) < tolerance ? 1 : 0;
    }
    return std::clamp(hits / trials, 8 * tolerance * tolerance * tolerance, 0.999);
}

/// Calls `visit` for one of each set of triples that are multiples of each other, modulo a prime, with the place of
/// its leading 1. It stops when that gives true.
template <class Visit>
void for_each_class(int prime, const Visit& visit) {
    for (int code = 1; code < prime * prime * prime; ++code) {
        const Miller triple{code % prime, code / prime % prime, code / prime / prime};
        const auto lead = static_cast<size_t>(std::ranges::find_if(triple, std::identity{}) - triple.begin());
        if (triple.at(lead) == 1 && visit(triple, lead)) return;
    }
}

}  // namespace

Judgement::Judgement(const Basis& basis, Spots spots, double tolerance)
    : basis_{basis}, spots_{spots}, tolerance_{tolerance}, chance_{measure_chance(basis, spots, tolerance)} {
    constexpr int64_t span = 1 << 20;
    // A table of those seen, with open addressing. No key is 0.
    const auto table_bits = static_cast<int>(std::bit_width(4 * spots.size() + 1));
    std::vector<uint64_t> seen(size_t{1} << table_bits);
    reflections_.reserve(spots.size());
    for (const Vec3& spot : spots) {
        if (&spot == spots.data() + most_searched_spots) share_of_inner_spots_ = share_on_worst_axis();
        const Vec3 indices = basis.indices_of(spot);
        const Vec3 whole = nearest_whole(indices);
        const Vec3 error = indices - whole;
        const std::array fits{std::abs(error.x) < tolerance, std::abs(error.y) < tolerance,
                              std::abs(error.z) < tolerance};
        const auto fitting = std::ranges::count(fits, true);
        if (fitting == 2)
            ++only_this_axis_fails_.at(static_cast<size_t>(std::ranges::find(fits, false) - fits.begin()));
        if (fitting < 3 || greatest_part(whole) >= span / 2.0) continue;
        ++indexed_;
        residual_ += dot(error, error);
        const auto [h, k, l] = miller_of(whole);
        const auto key = static_cast<uint64_t>(((h + span / 2) * span + k + span / 2) * span + l + span / 2);
        size_t place = key * 0x9E3779B97F4A7C15 >> (64 - table_bits);
        while (seen[place] != 0 && seen[place] != key) place = (place + 1) & (seen.size() - 1);
        if (std::exchange(seen[place], key) == key) continue;
        reflections_.push_back({h, k, l});
        ++of_parity_[static_cast<size_t>((h & 1) | (k & 1) << 1 | (l & 1) << 2)];
    }
    if (spots.size() <= most_searched_spots) share_of_inner_spots_ = share_on_worst_axis();
    residual_ = std::sqrt(residual_ / std::max(indexed_, 1U));
}

double Judgement::evidence() const {
    const double hits = static_cast<double>(reflections_.size()) - free_spots;
    const auto misses = static_cast<double>(spots_.size() - indexed_);
    const double share = hits / (hits + misses);
    if (hits <= 0 || share <= chance_) return 0;
    return hits * std::log(share / chance_) + (misses > 0 ? misses * std::log((1 - share) / (1 - chance_)) : 0);
}

double Judgement::share_on_worst_axis() const {
    return indexed_ / std::max<double>(indexed_ + std::ranges::max(only_this_axis_fails_), 1);
}

bool Judgement::every_axis_holds() const {
    return share_on_worst_axis() >= least_share_on_an_axis && share_of_inner_spots_ >= least_share_of_inner_spots;
}

bool Judgement::every_axis_surely_holds() const {
    const double count = indexed_ + std::ranges::max(only_this_axis_fails_);
    return every_axis_holds() &&
           (count > 100 || share_on_worst_axis() >= least_share_of_inner_spots + 1 / std::sqrt(count));
}

bool Judgement::every_plane_holds() const {
    const Spots inner = spots_.first(std::min<size_t>(spots_.size(), most_searched_spots));
    std::vector<Axis> sums;  // of the axes, in units of them
    for (int code = 14; code < 27; ++code) {
        Axis& sum = sums.emplace_back(Axis{vector_of({code % 3 - 1, code / 3 % 3 - 1, code / 9 - 1})});
        for (size_t i = 0; i < inner.size(); ++i) {
            const double index = dot(sum.vector, basis_.indices_of(inner[i]));
            sum.spots[i] = std::abs(index - nearest_whole(index)) < tolerance_;
        }
    }
    size_t most = 0;
    for (size_t i = 0; i < sums.size(); ++i) {
        for (size_t j = 0; j < i; ++j) {
            const auto [h, k, l] = miller_of(cross(sums[i].vector, sums[j].vector));
            if (std::gcd(std::gcd(h, k), l) == 1) most = std::max(most, (sums[i].spots & sums[j].spots).count());
        }
    }
    return basis_.count(inner, tolerance_) >= least_share_of_a_plane * static_cast<double>(most);
}

bool Judgement::every_axis_beats_chance() const {
    const double count = std::max(indexed_ + std::ranges::max(only_this_axis_fails_), 1U);
    const double by_chance = std::min(2 * tolerance_, 1.0);
    return share_on_worst_axis() > by_chance + 3 * std::sqrt(by_chance * (1 - by_chance) / count);
}

double Judgement::uncertainty() const {
    const Lattice reciprocal = basis_.lattice.reciprocal();
    Lattice moments;
    double squared_errors = 0;
    for (const Vec3& spot : spots_) {
        if (!(basis_.misfit(spot) < tolerance_)) continue;
        const Vec3 indices = basis_.indices_of(spot);
        const Vec3 error = reciprocal.at(indices - nearest_whole(indices));
        squared_errors += dot(error, error);
        auto& [x, y, z] = moments.axes;
        moments.axes = {x + spot.x * spot, y + spot.y * spot, z + spot.z * spot};
    }
    const auto [x, y, z] = moments.reciprocal().axes;
    return std::sqrt((x.x + y.y + z.z) * squared_errors / (indexed_ - free_spots));
}

bool Judgement::fills_space() const {
    const auto count = static_cast<double>(reflections_.size());
    Vec3 mean;
    for (const Miller& reflection : reflections_) mean = mean + (1 / count) * vector_of(reflection);
    Lattice covariance;
    for (const Miller& reflection : reflections_) {
        const Vec3 away = vector_of(reflection) - mean;
        auto& [x, y, z] = covariance.axes;
        covariance.axes = {x + (away.x / count) * away, y + (away.y / count) * away, z + (away.z / count) * away};
    }
    // The trace of the inverse is nearly one over the least variance.
    const auto [x, y, z] = covariance.reciprocal().axes;
    return covariance.volume() > 0 && x.x + y.y + z.z < 8;
}

std::optional<Lattice> Judgement::larger_cell() const {
    constexpr double near = 0.08;
    const double by_chance = 8 * near * near * near * static_cast<double>(spots_.size() - indexed_);
    std::optional<Lattice> larger;
    for (const int prime : {2, 3}) {
        // Spots are counted at the fractions, and halfway between them, where only the tails of broad peaks reach.
        const int steps = 2 * prime;
        std::array<double, size_t{6} * 6 * 6> counts{};
        const auto count_of = [&](const Miller& triple, int factor) -> double& {
            const auto wrap = [&](int value) { return static_cast<size_t>((value * factor % steps + steps) % steps); };
            return counts.at(36 * wrap(triple[0]) + 6 * wrap(triple[1]) + wrap(triple[2]));
        };
        for (const Vec3& spot : spots_) {
            const Vec3 indices = steps * basis_.indices_of(spot);
            const Vec3 whole = nearest_whole(indices);
            if (!(greatest_part(whole) < 1e9)) continue;
            // The remainders, without the divisions that would take most of the time.
            const Vec3 rest = whole - steps * nearest_whole((1.0 / steps) * whole - Vec3{0.45, 0.45, 0.45});
            counts.at(static_cast<size_t>(dot(rest, {36, 6, 1}))) +=
                greatest_part(indices - whole) < steps * near ? 1 : 0;
        }
        double most = std::max(0.15 * count_of({}, 1), 2 * by_chance + 5 * std::sqrt(2 * by_chance) + 2);
        for_each_class(prime, [&](const Miller& triple, size_t lead) {
            const Miller nearest{triple[0] % 2 - triple[0] / 2, triple[1] % 2 - triple[1] / 2,
                                 triple[2] % 2 - triple[2] / 2};
            const double count = count_of(nearest, 2) + (prime > 2 ? count_of(nearest, -2) : 0);
            if (count <= most || count < count_of(nearest, 1) + count_of(nearest, -1)) return false;
            most = count;
            Lattice reciprocal = basis_.lattice.reciprocal();
            reciprocal.axes.at(lead) = (1.0 / prime) * reciprocal.at(vector_of(triple));
            larger = reciprocal.reciprocal();
            return false;
        });
        if (larger) break;
    }
    return larger;
}

size_t Judgement::most_strays(int modulus) const {
    const double share = 1 - 1.0 / modulus;
    const auto count = static_cast<double>(reflections_.size());
    const double strays = share * chance_ * static_cast<double>(spots_.size() - indexed_) + 0.005 * count;
    // A larger cell was chosen for the strays that it takes in, so there are a few more than by chance.
    return static_cast<size_t>(std::min(strays + 3 * std::sqrt(strays) + 3, 0.25 * share * count));
}

std::optional<Lattice> Judgement::smaller_cell() const {
    std::optional<Lattice> smaller;
    for (const int prime : {2, 3, 5, 7}) {
        const size_t allowed = most_strays(prime);
        for_each_class(prime, [&](const Miller& rule, size_t lead) {
            // Any one remainder will do: an offset of a third looks like a cell three times as long.
            std::array<size_t, 7> remainders{};
            size_t most = 0;
            for (size_t counted = 0; const auto& [h, k, l] : reflections_) {
                const int remainder = (rule[0] * h + rule[1] * k + rule[2] * l) % prime;
                most =
                    std::max(most, ++remainders.at(static_cast<size_t>(remainder < 0 ? remainder + prime : remainder)));
                if (++counted - most > allowed) return false;
            }
            smaller = basis_.lattice;
            smaller->axes.at(lead) = (1.0 / prime) * basis_.lattice.at(vector_of(rule));
            return true;
        });
        if (smaller) break;
    }
    return smaller;
}

bool Judgement::obeys(char centering) const {
    if (centering == 'R') {
        const auto breaks = [](const Miller& indices) {
            return !centering_allows('R', indices[0], indices[1], indices[2]);
        };
        return static_cast<size_t>(std::ranges::count_if(reflections_, breaks)) <= most_strays(3);
    }
    size_t breaking = 0;
    for (int parity = 0; const uint32_t count : of_parity_) {
        breaking += centering_allows(centering, parity & 1, parity >> 1 & 1, parity >> 2) ? 0 : count;
        ++parity;
    }
    return breaking <= most_strays(centering == 'F' ? 4 : 2);
}

char Judgement::centering() const {
    for (const char centering : {'F', 'I', 'C', 'A', 'B', 'R'}) {
        if (obeys(centering)) return centering;
    }
    return 'P';
}

bool is_too_large(const Basis& basis, char centering, std::span<const Vec3> spots, double tolerance) {
    constexpr size_t spots_tried = 80;
    constexpr uint32_t least_indexed = 25;
    std::vector<Vec3> some;
    for (size_t i = 0; i < spots.size(); i += 1 + spots.size() / spots_tried) some.push_back(spots[i]);
    const Lattice primitive = primitive_of(basis.lattice, centering);
    const Basis on_primitive{primitive, primitive.indices_of(basis.lattice.reciprocal().at(basis.offset))};
    const Judgement judgement{on_primitive, some, tolerance};
    // The few are quick to try. All must agree, since a handful of weak spots is enough to show the larger cell.
    return judgement.indexed() >= least_indexed && judgement.fills_space() && judgement.smaller_cell() &&
           Judgement{on_primitive, spots, tolerance}.smaller_cell();
}

}  // namespace beambroker::indexing
