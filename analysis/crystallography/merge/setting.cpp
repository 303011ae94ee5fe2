#include "analysis/crystallography/merge/setting.hpp"

#include <algorithm>

#include "analysis/crystallography/index/bravais.hpp"
#include "core/error.hpp"

namespace beambroker::merging {
namespace {

/// Axes that a group may be given on.
struct Candidate {
    Reindexing from_reduced;
    char centering;
    std::vector<WholeMatrix> rotations;  // sorted; none if they do not map these axes on each other
};

/// Averages the metric over the rotations.
UnitCell symmetrised(const Lattice& lattice, const std::vector<WholeMatrix>& rotations) {
    std::array<double, 3> squares{}, products{};
    for (const WholeMatrix& rotation : rotations) {
        const std::array axes = Reindexing::of(rotation)(lattice).axes;
        for (size_t i = 0; i < 3; ++i) {
            squares[i] += dot(axes[i], axes[i]);
            products[i] += dot(axes[(i + 1) % 3], axes[(i + 2) % 3]);
        }
    }
    UnitCell cell;
    for (size_t i = 0; i < 3; ++i) {
        const double angle_deg =
            degrees(std::acos(products[i] / std::sqrt(squares[(i + 1) % 3] * squares[(i + 2) % 3])));
        // An MTZ file has four decimals, and readers are to find the resolutions that we did.
        cell.lengths_A[i] = std::round(1e4 * std::sqrt(squares[i] / static_cast<double>(rotations.size()))) / 1e4;
        cell.angles_deg[i] = std::round(1e4 * angle_deg) / 1e4;
    }
    return cell;
}

std::vector<Candidate> candidates_for(Subgroup symmetry, const Rotations& rotations, const CommonCell& common,
                                      const Lattice& reduced) {
    std::vector<WholeMatrix> on_coordinates;
    for (size_t i = 0; i < rotations.size(); ++i) {
        const WholeMatrix& m = rotations.matrix(i);
        if (has(symmetry, i))
            on_coordinates.push_back(
                {{{m[0][0], m[1][0], m[2][0]}, {m[0][1], m[1][1], m[2][1]}, {m[0][2], m[1][2], m[2][2]}}});
    }
    const indexing::Conventional usual = indexing::conventional_for(reduced, on_coordinates);
    std::vector<Candidate> candidates{{common.from_given().inverse(), common.given_centering()},
                                      {Reindexing::between(reduced, usual.lattice), usual.bravais.centering}};
    for (Candidate& candidate : candidates) {
        const Reindexing back = candidate.from_reduced.inverse();
        for (size_t i = 0; i < rotations.size(); ++i) {
            const auto matrix = candidate.from_reduced.after(Reindexing::of(rotations.matrix(i))).after(back).whole();
            if (has(symmetry, i) && matrix) candidate.rotations.push_back(*matrix);
        }
        if (std::ssize(candidate.rotations) != std::popcount(symmetry)) candidate.rotations.clear();
        std::ranges::sort(candidate.rotations);
    }
    return candidates;
}

}  // namespace

Setting setting_for(Subgroup symmetry, const Rotations& rotations, const CommonCell& common,
                    const UnitCell& reduced_cell) {
    const Lattice reduced = Lattice::of(reduced_cell);
    for (const auto& [change, centering, matrices] : candidates_for(symmetry, rotations, common, reduced)) {
        std::vector<SpaceGroup> groups = SpaceGroup::chiral(matrices, centering);
        if (!groups.empty()) return {change, symmetrised(change(reduced), matrices), std::move(groups)};
    }
    fail("the symmetry of the intensities has no usual axes in this cell");
}

std::optional<Setting> setting_for(const SpaceGroup& wanted, Subgroup symmetry, const Rotations& rotations,
                                   const CommonCell& common, const UnitCell& reduced_cell) {
    const Lattice reduced = Lattice::of(reduced_cell);
    for (const auto& [change, centering, matrices] : candidates_for(symmetry, rotations, common, reduced)) {
        if (centering != wanted.centering() || matrices != wanted.rotations()) continue;
        // A name such as P 21 21 2 is given without knowing in which order the axes will be found.
        std::vector<SpaceGroup> groups = SpaceGroup::chiral(matrices, centering);
        std::erase_if(groups, [&](const SpaceGroup& one) {
            return one.number() != wanted.number() || one.name() == wanted.name();
        });
        groups.insert(groups.begin(), wanted);
        return Setting{change, symmetrised(change(reduced), matrices), std::move(groups)};
    }
    return std::nullopt;
}

}  // namespace beambroker::merging
