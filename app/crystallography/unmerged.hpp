#pragma once

#include "analysis/crystallography/merge/labels.hpp"
#include "core/file.hpp"

/// The files that `merge` takes and gives.
namespace beambroker::merging {

struct Merged;

/// The observations of all inputs so far.
struct Unmerged {
    std::vector<PiecePtr> pieces;
    uint32_t series = 0;      ///< a file has one for each of its sweeps
    std::string space_group;  ///< that the first MTZ file names
    std::optional<std::string> split_by;
    Labels labels;
};

/// Both throw, with the cause, unless the file has unmerged intensities.
void read_unmerged_mtz(Bytes bytes, Unmerged& into);
void read_master(const Path& path, Unmerged& into);

/// The observations that are in the merged data, on their common scale and with the error model's sigmas.
void write_scaled_mtz(const Path& path, const std::string& name, const Merged& merged);

}  // namespace beambroker::merging
