#pragma once

#include <map>

#include "analysis/crystallography/merge/by_frame.hpp"
#include "analysis/crystallography/merge/symmetry.hpp"

namespace beambroker::merging {

struct Merged {
    Symmetry symmetry;
    Uniques uniques;
    Table table;
    ErrorModel errors;
    double wavelength_A = 0;  ///< the mean, or 0
    double greatest_inverse_d2 = 0;
    std::vector<float> possible;  ///< the 1/d² of all reflections up to that, sorted
    /// By label, where 0 has all observations.
    std::map<uint8_t, std::vector<ReflectionSums>> sums;
    std::vector<FrameStatistics> by_frame;
    uint64_t crystals = 0;
    uint64_t blank_frames = 0;
    uint64_t outliers = 0;
    uint64_t roughly_scaled = 0;  ///< observations that were added since

    const SpaceGroup& space_group() const { return symmetry.space_groups.front(); }
    Reflections reflections(uint8_t label = 0) const {
        return {uniques, sums.at(label), space_group(), greatest_inverse_d2};
    }
};

/// Finds the symmetry, scales and merges. Throws an Error that says why, if the data do not allow it.
Merged merge(std::span<const PiecePtr> pieces, const MergeOptions& options);

/// Adds later observations to the sums alone, at a cost that does not depend on how many there are already. Each piece
/// gets one scale, against what is merged.
void add_roughly(Merged& merged, std::span<const PiecePtr> pieces, const std::function<bool()>& given_up);

}  // namespace beambroker::merging
