#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "analysis/crystallography/index/cell_algebra.hpp"

/// What gemmi knows of space groups. This header is read as C++17 too.
namespace beambroker::merging {

using indexing::WholeMatrix;

class SpaceGroup {
public:
    using Indices = std::array<int, 3>;

    /// Throws if there is none of that symbol or number. The cell tells rhombohedral axes from hexagonal ones.
    static SpaceGroup named(const std::string& name, const std::array<double, 6>& cell);
    /// The usual settings without a mirror that have just these rotations. One without screw axes is first, and
    /// the others follow by their numbers.
    static std::vector<SpaceGroup> chiral(std::vector<WholeMatrix> rotations, char centering);

    std::string name() const;
    std::string laue_group() const;
    int number() const;
    char centering() const;
    /// The proper rotations of its Laue group, as they act on a column of indices, sorted.
    std::vector<WholeMatrix> rotations() const;

    /// The equivalent in CCP4's asymmetric unit, and the ISYM that leads there, which is even for a Friedel mate.
    std::pair<Indices, int> to_asymmetric_unit(const Indices& indices) const;
    bool is_absent(const Indices& indices) const;
    bool is_centric(const Indices& indices) const;
    /// How many times its shell's mean a reflection is expected to be.
    int epsilon(const Indices& indices) const;
    /// All unique reflections that are not absent.
    std::vector<Indices> possible(const std::array<double, 6>& cell, double d_min_A) const;

private:
    struct Tables;
    explicit SpaceGroup(std::shared_ptr<const Tables> tables) : tables_{std::move(tables)} {}

    std::shared_ptr<const Tables> tables_;
};

/// The mean squared form factor of a protein's atoms, at this 1/d².
double squared_form_factor(double inverse_d2);

}  // namespace beambroker::merging
