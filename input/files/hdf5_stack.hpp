#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "input/files/hdf5_dataset.hpp"

namespace beambroker {

/// What one of a series' numbered data files says of itself.
struct StackPart {
    std::string path;
    std::string error;                     ///< why it cannot be opened
    std::optional<uint64_t> rows;          ///< empty if it cannot be opened
    std::optional<uint64_t> first_number;  ///< of its first frame, usually counted from 1
    h5::Dims dims;
};

struct StackPlace {
    uint64_t first_id = 0;
    uint64_t rows = 0;  ///< of a file that cannot be opened, those that it should have had
};

/// Datasets whose frames follow each other. One is open at a time. The caller holds the h5::Lock.
class FrameStack {
public:
    /// A dataset that is short, or cannot be opened, keeps the rows that it should have had, as far as the others and
    /// `announced_frames` (0 if unknown) tell. Those frames fail when they are read.
    FrameStack(const h5::Reader& file, Path directory, const std::vector<std::string>& datasets,
               uint64_t announced_frames, PixelType convert_to);

    /// Up to the last row of the last dataset.
    uint64_t frame_count() const { return places_.back().first_id + places_.back().rows; }
    /// As many as the last dataset itself says, if that is more.
    uint64_t announced_frames() const;
    const FrameShape& shape() const { return shape_; }
    bool converts() const { return converts_; }
    bool has_doubles() const { return has_doubles_; }
    ImageFetch locate(uint64_t id, size_t channel);
    std::optional<ChunkPlace> place_of(uint64_t id);
    /// Adds the datasets that have frames, as those of `master`.
    void add_to(FrameLinks& links, const Path& master, size_t first_channel) const;

private:
    void examine(StackPart& part);
    /// Gives the frame's row in that dataset.
    uint64_t open_part_with(uint64_t id);

    const h5::Reader* file_;
    Path directory_;
    PixelType convert_to_;
    bool converts_ = false;
    bool has_doubles_ = false;
    FrameShape shape_;
    std::vector<StackPart> parts_;
    std::vector<StackPlace> places_;  ///< one for each part
    uint64_t rows_meant_for_last_ = 0;
    std::unique_ptr<FrameDataset> open_;
    size_t open_index_ = 0;
};

}  // namespace beambroker
