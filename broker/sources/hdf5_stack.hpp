#pragma once

#include <optional>
#include <string>
#include <vector>

#include "broker/sources/hdf5_reader.hpp"
#include "core/frame.hpp"

namespace beambroker {

/// One channel's frames, in datasets of shape [n, y, x] or [n, channel, y, x] that follow each other.
class FrameStack {
public:
    /// A dataset that cannot be opened is taken to be as long as the first that can, but not to reach past
    /// `announced_frames` (0 if unknown); its frames then fail when they are read. The caller holds the h5::Lock.
    FrameStack(const h5::Reader& file, const Path& directory, const std::vector<std::string>& datasets, size_t channel,
               uint64_t announced_frames);

    uint64_t frame_count() const { return frame_count_; }
    size_t channel_count() const { return channel_count_; }
    uint32_t width() const { return width_; }
    uint32_t height() const { return height_; }
    PixelType type() const { return type_; }

    EncodedImage read(uint64_t id);

private:
    struct Part {
        std::string path;
        uint64_t first_id;
    };
    struct Unreadable {
        uint64_t first_id;
        uint64_t end_id;
        std::string reason;
    };
    struct OpenPart {
        size_t index;
        h5::Id dataset;
        h5::Dims dims;
        std::optional<Encoding> chunk_encoding;  ///< set if each chunk is one frame, in an encoding of ours
    };

    uint64_t examine(const std::string& path);
    void find_absent_sources(const std::string& path, const Path& directory, uint64_t first_id);
    const OpenPart& open(size_t index);
    EncodedImage read_chunk(const OpenPart& part, const h5::Dims& start, Encoding encoding) const;
    EncodedImage read_pixels(const OpenPart& part, const h5::Dims& start) const;

    const h5::Reader* file_;
    size_t channel_;
    size_t channel_count_ = 0;
    uint32_t width_ = 0;
    uint32_t height_ = 0;
    PixelType type_ = PixelType::uint32;
    uint64_t frame_count_ = 0;
    std::vector<Part> parts_;
    std::vector<Unreadable> unreadable_;
    std::optional<OpenPart> open_;
};

}  // namespace beambroker
