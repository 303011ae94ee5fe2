#pragma once

#include "analysis/crystallography/merge/ambiguity.hpp"
#include "analysis/crystallography/merge/setting.hpp"
#include "analysis/crystallography/merge/table.hpp"

namespace beambroker::merging {

struct MergeOptions {
    std::optional<double> d_min_A;           ///< or else where CC½ falls to 0.3
    std::optional<std::string> space_group;  ///< or else the one that the intensities show
    std::string preferred_group;             ///< if the intensities do not tell it from another
    Threads threads;
};

/// What has been found of a data set's symmetry.
struct Symmetry {
    CommonCell common;
    Rotations rotations;
    Subgroup laue_group;
    Setting setting;
    /// The first is in use, and the others have the same Laue group but cannot be told from it.
    std::vector<SpaceGroup> space_groups;
    /// For each other Laue group that is not ruled out, a space group without screw axes.
    std::vector<SpaceGroup> rivals;
    size_t crystals_left_out = 0;
    size_t crystals_reindexed = 0;
};

/// Tells the Laue group of one cluster of crystals, and how each must be indexed.
class SymmetryFinder {
public:
    /// Throws if a space group is given that the lattice cannot have.
    SymmetryFinder(Cluster cluster, const MergeOptions& options);

    /// Scaled sweeps show a rotation that is only nearly there. True if that changes the Laue group.
    bool judge_again(const Table& table);
    /// With all the space groups that the Laue group allows.
    Symmetry symmetry() const;
    /// The crystals, with their ambiguity resolved, on these axes.
    std::vector<Member> turned(const Reindexing& from_reduced = {}) const;

private:
    void read_unscaled(size_t crystal, const std::function<void(const Normalised::Seen&)>& take) const;
    void judge_unscaled(const Threads& threads);
    void choose(const std::vector<Subgroup>& likely);
    void adopt(const SpaceGroup& group);

    Cluster cluster_;
    Rotations rotations_;
    Subgroup presumed_;
    bool stills_;
    Normalised sample_;
    std::optional<SpaceGroup> given_;
    LaueChoice choice_;
};

}  // namespace beambroker::merging
