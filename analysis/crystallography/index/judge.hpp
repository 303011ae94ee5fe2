#pragma once

#include "analysis/crystallography/index/fit.hpp"

/// Whether a lattice is more than chance, and whether it is the whole truth.
namespace beambroker::indexing {

using Miller = std::array<int, 3>;

/// What a basis makes of the spots.
class Judgement {
public:
    Judgement(const Basis& basis, Spots spots, double tolerance);

    uint32_t indexed() const { return indexed_; }
    double residual() const { return residual_; }
    /// Minus the logarithm of the chance that so many distinct reflections are indexed by one lattice that is wrong.
    double evidence() const;
    /// False if one axis is wrong: two that are right still index far more spots than chance would.
    bool every_axis_holds() const;
    /// The same, with a margin where spots are few, for axes that nobody has given.
    bool every_axis_surely_holds() const;
    /// The same for every other choice of axes. Two can share one error, of which their difference is free, so that
    /// neither ever fails alone.
    bool every_plane_holds() const;
    /// Whether even the worst axis fits more spots than a wrong one would, if by little.
    bool every_axis_beats_chance() const;
    /// The standard error of the cell's size, as a share of it, in the direction that the spots tell least about.
    double uncertainty() const;
    /// False if the reflections lie in one plane, which leaves the third axis unknown.
    bool fills_space() const;

    /// The lattice with a larger cell, if many spots lie at halves or thirds of this one's indices.
    std::optional<Lattice> larger_cell() const;
    /// The lattice with a smaller cell, if a whole class of reflections is absent.
    std::optional<Lattice> smaller_cell() const;
    /// The centring that the absences show, as Bravais has it.
    char centering() const;
    bool obeys(char centering) const;

private:
    /// Of the spots that the two other axes index.
    double share_on_worst_axis() const;
    /// How many reflections may break a rule, which one in `modulus` would keep by chance, and be only strays.
    size_t most_strays(int modulus) const;

    const Basis& basis_;
    Spots spots_;
    double tolerance_;
    std::vector<Miller> reflections_;      // distinct
    std::array<uint32_t, 8> of_parity_{};  // how many of them, by the lowest bits of l, k and h
    uint32_t indexed_ = 0;
    std::array<uint32_t, 3> only_this_axis_fails_{};
    double share_of_inner_spots_ = 0;
    double residual_ = 0;
    double chance_ = 0;
};

/// Whether a whole class of reflections is absent that the centring allows, as if an axis had been given twice too
/// long.
bool is_too_large(const Basis& basis, char centering, std::span<const Vec3> spots, double tolerance);

constexpr const char* too_large_warning =
    "the spots fit a smaller cell than the one given, or half of its reflections are too weak to be seen";

}  // namespace beambroker::indexing
