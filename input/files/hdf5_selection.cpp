#include "input/files/hdf5_selection.hpp"

#include <algorithm>
#include <numeric>

#include "hdf5/reader.hpp"

namespace beambroker::h5 {

Dims Box::sides() const {
    Dims lengths(first.size());
    for (size_t axis = 0; axis < first.size(); ++axis) lengths[axis] = last[axis] - first[axis] + 1;
    return lengths;
}

bool Box::meets(const Box& other) const {
    for (size_t axis = 0; axis < first.size(); ++axis) {
        if (last[axis] < other.first[axis] || other.last[axis] < first[axis]) return false;
    }
    return true;
}

Box bounds_of(const Id& selection) {
    Box bounds{dims_of(selection), dims_of(selection)};
    check(H5Sget_select_bounds(selection, bounds.first.data(), bounds.last.data()), "measure a selection");
    return bounds;
}

hsize_t points_in(const Id& selection) {
    return static_cast<hsize_t>(check(H5Sget_select_npoints(selection), "measure a selection"));
}

hsize_t points_in(const Dims& sides) {
    return std::accumulate(sides.begin(), sides.end(), hsize_t{1}, std::multiplies{});
}

Id select_whole(const Dims& dims) {
    return select(make_space(dims), Dims(dims.size()), dims);
}

Id project(const Id& from, const Id& to, const Id& part) {
    return {H5Sselect_project_intersection(from, to, part), "follow a virtual dataset"};
}

void for_each_tile(const Id& selection, const Dims& tile, const std::function<void(const Dims&)>& visit) {
    const Box bounds = bounds_of(selection);
    Dims origin = bounds.first;
    for (size_t axis = 0; axis < tile.size(); ++axis) origin[axis] -= origin[axis] % tile[axis];
    Dims first = origin;
    Dims last = origin;
    for (bool more = true; more;) {
        for (size_t axis = 0; axis < tile.size(); ++axis) last[axis] = first[axis] + tile[axis] - 1;
        if (check(H5Sselect_intersect_block(selection, first.data(), last.data()), "examine a selection") > 0) {
            visit(first);
        }
        more = false;
        for (size_t axis = tile.size(); !more && axis-- > 0;) {
            more = last[axis] < bounds.last[axis];
            first[axis] = more ? last[axis] + 1 : origin[axis];
        }
    }
}

Dims one_frame(Dims dims) {
    std::fill(dims.begin(), dims.end() - 2, 1);
    return dims;
}

Dims frame_start(Dims point) {
    std::fill(point.end() - 2, point.end(), 0);
    return point;
}

}  // namespace beambroker::h5
