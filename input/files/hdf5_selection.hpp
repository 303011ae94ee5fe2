#pragma once

#include <functional>

#include "hdf5/hdf5.hpp"

/// Arithmetic on HDF5's selections. The caller holds the Lock.
namespace beambroker::h5 {

/// From one corner to the other, both included.
struct Box {
    Dims first;
    Dims last;

    Dims sides() const;
    /// Both have the same rank.
    bool meets(const Box& other) const;
};

/// The selection must be finite, and not empty.
Box bounds_of(const Id& selection);
hsize_t points_in(const Id& selection);
hsize_t points_in(const Dims& sides);
Id select_whole(const Dims& dims);

/// `from` and `to` pair their points off in order. This gives the partners of those that are also in `part`.
Id project(const Id& from, const Id& to, const Id& part);

/// Gives the first corner of each tile that has a selected point, in a grid of such tiles that begins at 0.
void for_each_tile(const Id& selection, const Dims& tile, const std::function<void(const Dims&)>& visit);

/// The shape of one frame of a dataset with these dimensions, of which there are at least two.
Dims one_frame(Dims dims);
/// The first corner of the frame that a point is in.
Dims frame_start(Dims point);

}  // namespace beambroker::h5
