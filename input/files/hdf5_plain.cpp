#include <algorithm>

#include "core/error.hpp"
#include "input/files/formats.hpp"
#include "input/files/hdf5_dataset.hpp"
#include "input/files/nexus_header.hpp"

namespace beambroker {
namespace {

/// Where NeXus or Data Exchange keep their frames, or else the only stack, or else the only image.
std::string find_frames(const h5::Reader& file) {
    for (const std::string& usual : {NexusGroups{file}.signal, std::string{"/exchange/data"}}) {
        if (file.is_dataset(usual) && file.dims(usual).size() >= 2) return usual;
    }
    std::vector<ImageDataset> images = list_images(file);
    // Beside a stack of images, one of single rows holds spectra or counters.
    const auto is_stack = [](const ImageDataset& image) {
        return image.dims.size() > 2 && image.dims[image.dims.size() - 2] > 1;
    };
    if (std::ranges::count_if(images, is_stack) == 1) return std::ranges::find_if(images, is_stack)->path;
    return only_image(images);
}

class PlainFile final : public FrameSource {
public:
    PlainFile(const Location& location, PixelType convert_to)
        : file_{location.file},
          frames_{file_, location.dataset.empty() ? find_frames(file_) : named_image(file_, location.dataset),
                  location.file.parent_path(), convert_to} {
        const FrameShape& shape = frames_.shape();
        if (frames_.rows() == 0) fail("it has no frames");
        if (shape.channels > max_channels) fail("it has more than {} channels", max_channels);
        header_ = plain_header(frames_.rows(), shape.width, shape.height, shape.type);
        for (size_t i = 1; i < shape.channels; ++i) header_.channels.push_back({fmt::format("threshold_{}", i + 1)});
    }

    const SeriesHeader& header() const override { return header_; }
    bool converts() const override { return frames_.converts(); }
    bool has_doubles() const override { return frames_.has_doubles(); }

    std::optional<ChunkPlace> place_of(uint64_t id) override {
        const h5::Lock lock;
        return frames_.place_of(id);
    }

    Frame read(uint64_t id) override {
        Frame frame;
        const h5::Lock lock;
        for (size_t i = 0; i < header_.channels.size(); ++i) frame.images.push_back(frames_.read(id, i));
        return frame;
    }

private:
    h5::Reader file_;
    FrameDataset frames_;
    SeriesHeader header_;
};

}  // namespace

std::unique_ptr<FrameSource> open_plain_hdf5(const Location& location, PixelType convert_to) {
    const h5::Lock lock;
    return std::make_unique<PlainFile>(location, convert_to);
}

}  // namespace beambroker
