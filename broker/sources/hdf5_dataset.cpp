#include "broker/sources/hdf5_dataset.hpp"

#include "broker/sources/frame_source.hpp"
#include "broker/sources/hdf5_images.hpp"
#include "core/error.hpp"

namespace beambroker {

FrameDataset::FrameDataset(const h5::Reader& file, const std::string& path, Path directory, PixelType convert_to)
    : dataset_{file, path, std::move(directory)} {
    const h5::Dims& dims = dataset_.dims();
    if (dims.size() < 2 || dims.size() > 4) fail("{} has {} dimensions; frames have 2 to 4", path, dims.size());
    const auto numbers = number_type_of(dataset_.id());
    if (!numbers) fail("{} does not hold integers or floats", path);
    converts_ = !numbers->as_pixels();
    has_doubles_ = numbers->is_double();
    const hsize_t width = dims.back();
    const hsize_t height = dims[dims.size() - 2];
    check_image_size(width, height);
    shape_ = {dims.size() == 4 ? dims[1] : 1, static_cast<uint32_t>(width), static_cast<uint32_t>(height),
              numbers->as_pixels().value_or(convert_to)};
    if (rows() > max_frames_per_series || shape_.channels == 0) fail("{} has an impossible shape", path);
}

EncodedImage FrameDataset::read(uint64_t row, size_t channel) {
    if (row >= rows() || channel >= shape_.channels) fail("the frame was never written to its data file");
    const h5::Dims& dims = dataset_.dims();
    h5::Dims start(dims.size());
    start[0] = row;
    if (start.size() == 4) start[1] = channel;
    const h5::Id frame = h5::select(h5::make_space(dims), start, h5::one_frame(dims));
    if (auto stored = dataset_.read_chunk(frame, {{}, shape_.width, shape_.height, shape_.type})) {
        return std::move(*stored);
    }
    const auto read_frame = [&](hid_t type, void* values) {
        dataset_.read(frame, type, h5::select_whole(h5::one_frame(dims)), values);
    };
    return encode_image(read_numbers_with(dataset_.id(), read_frame), shape_.type);
}

}  // namespace beambroker
