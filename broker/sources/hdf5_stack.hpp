#pragma once

#include <memory>
#include <string>
#include <vector>

#include "broker/sources/hdf5_dataset.hpp"

namespace beambroker {

/// Datasets whose frames follow each other. One is open at a time. The caller holds the h5::Lock.
class FrameStack {
public:
    /// A dataset that cannot be opened is taken to be as long as the others, but not to reach past `announced_frames`
    /// (0 if unknown); its frames then fail when they are read.
    FrameStack(const h5::Reader& file, Path directory, const std::vector<std::string>& datasets,
               uint64_t announced_frames, PixelType convert_to);

    uint64_t frame_count() const { return frame_count_; }
    const FrameShape& shape() const { return shape_; }
    bool converts() const { return converts_; }
    bool has_doubles() const { return has_doubles_; }
    EncodedImage read(uint64_t id, size_t channel);

private:
    struct Part {
        std::string path;
        uint64_t first_id = 0;
        uint64_t rows = 0;
        std::string error;
    };

    void examine(Part& part);

    const h5::Reader* file_;
    Path directory_;
    PixelType convert_to_;
    bool converts_ = false;
    bool has_doubles_ = false;
    FrameShape shape_;
    uint64_t frame_count_ = 0;
    std::vector<Part> parts_;
    std::unique_ptr<FrameDataset> open_;
    uint64_t open_first_id_ = 0;
};

}  // namespace beambroker
