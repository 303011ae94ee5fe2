#pragma once

#include <optional>
#include <string>
#include <vector>

#include "input/files/hdf5_selection.hpp"

namespace beambroker::h5 {

/// The part of a virtual dataset that one source fills. The caller holds the Lock.
struct Mapping {
    std::string file;  ///< "." for the virtual dataset's own
    std::string dataset;
    Id part;
    Box bounds;                     ///< of `part`
    std::optional<Id> source_part;  ///< empty if it is all of the source, whose shape is then not recorded

    /// As many points as `part` has, of a source with these dimensions. They may reach past its end. Throws if the
    /// source has a shape that cannot be meant.
    Id part_of_source(const Dims& source_dims) const;
};

/// Of a virtual dataset with these properties and dimensions. A mapping without an end is cut to the dimensions, and
/// one with a pattern of names becomes one for each name.
std::vector<Mapping> list_mappings(const Id& properties, const Dims& dims);

}  // namespace beambroker::h5
