#include "input/files/hdf5_mappings.hpp"

#include "core/error.hpp"
#include "hdf5/reader.hpp"

namespace beambroker::h5 {
namespace {

constexpr const char* examining = "examine a virtual dataset";

/// A selection of evenly spaced blocks that has no end along one axis.
class EndlessBlocks {
public:
    static std::optional<EndlessBlocks> of(const Id& selection) {
        if (H5Sget_select_type(selection) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(selection) <= 0) return {};
        EndlessBlocks blocks{dims_of(selection)};
        check(H5Sget_regular_hyperslab(selection, blocks.start_.data(), blocks.stride_.data(), blocks.count_.data(),
                                       blocks.block_.data()),
              examining);
        for (size_t& axis = blocks.axis_; axis < blocks.dims_.size(); ++axis) {
            if (blocks.block_[axis] == H5S_UNLIMITED) {
                blocks.block_[axis] = blocks.stride_[axis] = 1;
            } else if (blocks.count_[axis] != H5S_UNLIMITED) {
                continue;
            }
            blocks.count_[axis] = 1;
            if (blocks.stride_[axis] == 0 || blocks.points_in_slice() == 0 || blocks.thickness() == 0) {
                fail("its virtual dataset has a mapping without an end that selects nothing");
            }
            return blocks;
        }
        return {};
    }

    /// The slices in each block.
    hsize_t thickness() const { return block_[axis_]; }

    hsize_t points_in_slice() const {
        hsize_t points = 1;
        for (size_t axis = 0; axis < dims_.size(); ++axis) points *= axis == axis_ ? 1 : count_[axis] * block_[axis];
        return points;
    }

    /// How many blocks begin within these dimensions.
    hsize_t count_within(const Dims& dims) const {
        return dims[axis_] > start_[axis_] ? (dims[axis_] - start_[axis_] - 1) / stride_[axis_] + 1 : 0;
    }

    /// So many slices, from the start of that block on.
    Id select_slices(hsize_t first_block, hsize_t slices) const {
        Id selection = make_space(dims_);
        check(H5Sselect_none(selection), examining);
        const auto add = [&](hsize_t first, hsize_t blocks, hsize_t slices_in_each) {
            if (blocks == 0 || slices_in_each == 0) return;
            Dims start = start_;
            Dims count = count_;
            Dims block = block_;
            start[axis_] += first * stride_[axis_];
            count[axis_] = blocks;
            block[axis_] = slices_in_each;
            check(
                H5Sselect_hyperslab(selection, H5S_SELECT_OR, start.data(), stride_.data(), count.data(), block.data()),
                examining);
        };
        add(first_block, slices / thickness(), thickness());
        add(first_block + slices / thickness(), 1, slices % thickness());
        return selection;
    }

private:
    explicit EndlessBlocks(const Dims& dims) : dims_{dims}, start_{dims}, stride_{dims}, count_{dims}, block_{dims} {}

    Dims dims_, start_, stride_, count_, block_;
    size_t axis_ = 0;
};

/// In the name of a source, "%b" stands for the number of the block, and "%%" for "%".
std::string name_for_block(std::string_view pattern, hsize_t block) {
    std::string name;
    for (size_t at = 0; at < pattern.size(); ++at) {
        const bool escaped = pattern[at] == '%' && at + 1 < pattern.size();
        at += escaped ? 1 : 0;
        name += escaped && pattern[at] == 'b' ? std::to_string(block) : std::string(1, pattern[at]);
    }
    return name;
}

void add_mapping(const Id& properties, size_t index, const Dims& dims, std::vector<Mapping>& mappings) {
    constexpr hsize_t most_names = 1'000'000;
    const auto name_from = [&](auto get) {
        std::string name(static_cast<size_t>(check(get(properties, index, nullptr, 0), examining)), '\0');
        get(properties, index, name.data(), name.size() + 1);
        return name;
    };
    const std::string file = name_from(H5Pget_virtual_filename);
    const std::string dataset = name_from(H5Pget_virtual_dsetname);
    const auto add = [&](Id part, const Id& source, hsize_t block) {
        if (points_in(part) == 0) return;
        Box bounds = bounds_of(part);
        if (bounds.first.size() != dims.size()) fail("its virtual dataset has a mapping of another rank");
        std::optional<Id> source_part;
        if (H5Sget_select_type(source) != H5S_SEL_ALL) source_part.emplace(H5Scopy(source), examining);
        mappings.push_back({name_for_block(file, block), name_for_block(dataset, block), std::move(part),
                            std::move(bounds), std::move(source_part)});
    };

    Id part{H5Pget_virtual_vspace(properties, index), examining};
    if (H5Sget_select_type(part) == H5S_SEL_NONE) return;
    if (H5Sget_select_type(part) == H5S_SEL_ALL) part = select_whole(dims);
    const Id source{H5Pget_virtual_srcspace(properties, index), examining};
    const auto blocks = EndlessBlocks::of(part);
    if (!blocks) return add(std::move(part), source, 0);

    const hsize_t count = blocks->count_within(dims);
    if (const auto source_blocks = EndlessBlocks::of(source)) {
        const hsize_t slices = count * blocks->thickness();
        return add(blocks->select_slices(0, slices), source_blocks->select_slices(0, slices), 0);
    }
    if (count > most_names) fail("its virtual dataset has more than {} sources", most_names);
    for (hsize_t block = 0; block < count; ++block) {
        add(blocks->select_slices(block, blocks->thickness()), source, block);
    }
}

}  // namespace

Id Mapping::part_of_source(const Dims& source_dims) const {
    const hsize_t points = points_in(part);
    if (source_part) {
        if (dims_of(*source_part).size() == source_dims.size() && points_in(*source_part) == points) {
            return {H5Scopy(*source_part), examining};
        }
    } else if (!source_dims.empty() && points_in(source_dims) == points) {
        return select_whole(source_dims);
    } else if (source_dims.size() > 2 && bounds.first.size() >= 2) {
        // It may have more or fewer frames than were mapped, but not larger or smaller ones.
        const Dims dims = dims_of(part);
        const Id frame = select(make_space(dims), frame_start(bounds.first), one_frame(dims));
        Dims mapped = source_dims;
        mapped.front() = 1;
        if (points_in(mapped) > 0 && points_in(project(frame, frame, part)) == points_in(one_frame(source_dims))) {
            mapped.front() = points / points_in(mapped);
            if (points_in(mapped) == points) return select_whole(mapped);
        }
    }
    fail("{} has another shape than the virtual dataset takes from it", dataset);
}

std::vector<Mapping> list_mappings(const Id& properties, const Dims& dims) {
    size_t count = 0;
    check(H5Pget_virtual_count(properties, &count), examining);
    std::vector<Mapping> mappings;
    for (size_t index = 0; index < count; ++index) add_mapping(properties, index, dims, mappings);
    return mappings;
}

}  // namespace beambroker::h5
