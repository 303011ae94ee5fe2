#pragma once

#include "analysis/crystallography/merge/blank_frames.hpp"
#include "analysis/crystallography/merge/rotations.hpp"

namespace beambroker::merging {

/// A crystal with all its pieces.
struct Member {
    const Source* source;
    std::vector<const Piece*> pieces;
    size_t observations = 0;
    Reindexing to_common;  ///< from its own axes to those that all share
    BlankFrames blank;

    /// Calls `visit(indices, measurement)` with the shared axes' indices, except on blank frames.
    template <class Visit>
    void for_each_observation(const Visit& visit) const {
        for (const Piece* piece : pieces) {
            for (const Measurement& seen : piece->measurements) {
                if (const auto indices = to_common(seen.indices); indices && !blank.has(seen)) visit(*indices, seen);
            }
        }
    }
};

/// The reduced cell of a crystal form, with the axes that its crystals were given on.
class CommonCell {
public:
    explicit CommonCell(const Source& source);

    const UnitCell& reduced() const { return reduced_; }
    char given_centering() const { return centering_; }
    const Reindexing& from_given() const { return from_given_; }

    /// Nothing unless the crystal has this lattice, to 3% and 2°.
    std::optional<Reindexing> reindexing_for(const Source& source) const;
    /// Takes the mean cell of these, which are on its reduced axes.
    void average(std::span<const Member> members);

private:
    UnitCell given_;
    char centering_;
    Reindexing from_given_;
    UnitCell reduced_;
};

/// The crystals of the cell that has the most observations, in the order of their keys.
struct Cluster {
    CommonCell cell;
    std::vector<Member> members;
    size_t left_out = 0;  ///< crystals
};

/// Throws if there are no observations, or if stills and sweeps are mixed.
Cluster largest_cluster(std::span<const PiecePtr> pieces);

/// On the axes that they share, and weighted by their observations.
UnitCell mean_cell(std::span<const Member> members);

}  // namespace beambroker::merging
