#include "analysis/crystallography/merge/rotations.hpp"

#include <algorithm>
#include <set>

namespace beambroker::merging {
namespace {

std::optional<Indices> whole_parts(Vec3 vector) {
    const Indices parts{static_cast<int>(std::lrint(vector.x)), static_cast<int>(std::lrint(vector.y)),
                        static_cast<int>(std::lrint(vector.z))};
    const Vec3 rest = vector - Vec3{1.0 * parts[0], 1.0 * parts[1], 1.0 * parts[2]};
    return dot(rest, rest) < 1e-4 ? std::optional{parts} : std::nullopt;
}

Indices turned(const WholeMatrix& matrix, const Indices& indices) {
    const auto part = [&](const Indices& row) {
        return row[0] * indices[0] + row[1] * indices[1] + row[2] * indices[2];
    };
    return {part(matrix[0]), part(matrix[1]), part(matrix[2])};
}

}  // namespace

Reindexing Reindexing::of(const WholeMatrix& matrix) {
    Reindexing change;
    for (size_t i = 0; i < 3; ++i) change.rows[i] = {1.0 * matrix[i][0], 1.0 * matrix[i][1], 1.0 * matrix[i][2]};
    return change;
}

Reindexing Reindexing::between(const Lattice& from, const Lattice& to) {
    const Lattice reciprocal = from.reciprocal();
    Reindexing change;
    for (size_t i = 0; i < 3; ++i) {
        // Centring leaves halves and thirds.
        const Vec3 sixths = 6 * reciprocal.indices_of(to.axes[i]);
        change.rows[i] = (1.0 / 6) * Vec3{std::round(sixths.x), std::round(sixths.y), std::round(sixths.z)};
    }
    return change;
}

std::optional<Indices> Reindexing::operator()(const ShortIndices& indices) const {
    const Vec3 changed = Lattice{rows}.indices_of({1.0 * indices[0], 1.0 * indices[1], 1.0 * indices[2]});
    return dot(changed, changed) < 1.0 * INT16_MAX * INT16_MAX ? whole_parts(changed) : std::nullopt;
}

Reindexing Reindexing::inverse() const {
    return between(Lattice{rows}, Lattice{Reindexing{}.rows});
}

std::optional<WholeMatrix> Reindexing::whole() const {
    WholeMatrix matrix;
    for (size_t i = 0; i < 3; ++i) {
        const std::optional<Indices> row = whole_parts(rows[i]);
        if (!row) return std::nullopt;
        matrix[i] = *row;
    }
    return matrix;
}

Rotations::Rotations(const UnitCell& reduced_cell, double obliquity_deg) {
    const WholeMatrix identity = *Reindexing{}.whole();
    // Axes that each nearly fit need not form a group together.
    for (bool closed = false; !closed; obliquity_deg /= 2) {
        matrices_ = {identity};
        for (const WholeMatrix& m : indexing::lattice_rotations(reduced_cell.numbers(), obliquity_deg)) {
            if (m == identity) continue;
            matrices_.push_back(
                {{{m[0][0], m[1][0], m[2][0]}, {m[0][1], m[1][1], m[2][1]}, {m[0][2], m[1][2], m[2][2]}}});
        }
        if (obliquity_deg < 1e-3) matrices_.resize(1);
        closed = size() <= 24 && multiply();
    }
}

bool Rotations::multiply() {
    products_.assign(size(), std::vector<uint8_t>(size()));
    for (size_t second = 0; second < size(); ++second) {
        for (size_t first = 0; first < size(); ++first) {
            const auto found = std::ranges::find(
                matrices_, *Reindexing::of(matrices_[second]).after(Reindexing::of(matrices_[first])).whole());
            if (found == matrices_.end()) return false;
            products_[second][first] = static_cast<uint8_t>(found - matrices_.begin());
        }
    }
    return true;
}

uint8_t Rotations::inverse(size_t rotation) const {
    return static_cast<uint8_t>(std::ranges::find(products_[rotation], 0) - products_[rotation].begin());
}

// Two rotations generate any of them.
std::vector<Subgroup> Rotations::subgroups() const {
    std::set<Subgroup> found;
    for (size_t one = 0; one < size(); ++one) {
        for (size_t other = one; other < size(); ++other) {
            Subgroup group = 1;
            for (Subgroup before = 0; std::exchange(before, group) != group;) {
                for (size_t member = 0; member < size(); ++member) {
                    if (has(group, member)) group |= 1U << product(one, member) | 1U << product(other, member);
                }
            }
            found.insert(group);
        }
    }
    std::vector<Subgroup> groups{found.begin(), found.end()};
    std::ranges::stable_sort(groups, std::greater{}, [](Subgroup group) { return std::popcount(group); });
    return groups;
}

Subgroup Rotations::shared_with(const Rotations& other) const {
    Subgroup shared = 0;
    for (size_t i = 0; i < size(); ++i) shared |= std::ranges::count(other.matrices_, matrices_[i]) > 0 ? 1U << i : 0;
    return shared;
}

std::vector<uint8_t> Rotations::cosets(Subgroup symmetry) const {
    std::vector<uint8_t> firsts(size(), UINT8_MAX);
    for (size_t rotation = 0; rotation < size(); ++rotation) {
        for (size_t member = 0; member < size(); ++member) {
            if (has(symmetry, member)) firsts[rotation] = std::min(firsts[rotation], product(member, rotation));
        }
    }
    return firsts;
}

Rotations::Orbit Rotations::orbit_of(const Indices& indices) const {
    Orbit orbit{};
    size_t leading_there = 0;
    for (size_t rotation = 0; rotation < size(); ++rotation) {
        const Indices one = turned(matrices_[rotation], indices);
        const Indices mate = std::max(one, {-one[0], -one[1], -one[2]});
        if (mate < orbit.first) continue;
        orbit.special = mate == orbit.first;
        orbit.first = mate;
        leading_there = rotation;
    }
    orbit.rotation = inverse(leading_there);
    return orbit;
}

}  // namespace beambroker::merging
