#include "input/files/hdf5_dataset.hpp"

#include <algorithm>
#include <cstring>

#include "core/error.hpp"
#include "input/files/hdf5_images.hpp"
#include "input/frame_source.hpp"

namespace beambroker {

FrameDataset::FrameDataset(const h5::Reader& file, const std::string& path, Path directory, PixelType convert_to,
                           Order order)
    : dataset_{file, path, std::move(directory)}, order_{order} {
    const h5::Dims& dims = dataset_.dims();
    if (dims.size() < 2 || dims.size() > 4) fail("{} has {} dimensions; frames have 2 to 4", path, dims.size());
    if (order == Order::sinograms && dims.size() != 3)
        fail("{} has {} dimensions; sinograms have 3", path, dims.size());
    const auto numbers = number_type_of(dataset_.id());
    if (!numbers) fail("{} does not hold integers or floats", path);
    stored_type_ = *numbers;
    const hsize_t width = dims.back();
    const hsize_t height = order == Order::sinograms ? dims.front() : dims[dims.size() - 2];
    check_image_size(width, height);
    shape_ = {dims.size() == 4 ? dims[1] : 1, static_cast<uint32_t>(width), static_cast<uint32_t>(height),
              numbers->as_pixels().value_or(convert_to)};
    if (rows() > max_frames_per_series || shape_.channels == 0) fail("{} has an impossible shape", path);
}

ImageFetch FrameDataset::locate(uint64_t row, size_t channel) {
    if (row >= rows() || channel >= shape_.channels) fail("the frame was never written to its data file");
    const auto encoding = [type = shape_.type](NumberArray image) -> ImageFetch {
        return [type, held = std::make_shared<const NumberArray>(std::move(image))](const ChunkMemory& /*memory*/) {
            return encode_image(*held, type);
        };
    };
    if (order_ == Order::sinograms) return encoding(read_across_sinograms(row));
    const h5::Dims& dims = dataset_.dims();
    h5::Dims start(dims.size());
    start[0] = row;
    if (start.size() == 4) start[1] = channel;
    const h5::Id frame = h5::select(h5::make_space(dims), start, h5::one_frame(dims));
    if (ImageFetch stored = dataset_.locate_chunk(frame, {{}, shape_.width, shape_.height, shape_.type})) return stored;
    NumberArray image{shape_.width, shape_.height, stored_type_,
                      Bytes(stored_type_.bytes * shape_.width * shape_.height)};
    dataset_.read(frame, type_in_memory(dataset_.id(), stored_type_), h5::select_whole(h5::one_frame(dims)),
                  image.values.data());
    return encoding(std::move(image));
}

std::optional<ChunkPlace> FrameDataset::place_of(uint64_t row) {
    if (row >= rows() || order_ == Order::sinograms) return std::nullopt;
    const h5::Dims& dims = dataset_.dims();
    h5::Dims start(dims.size());
    start[0] = row;
    return dataset_.place_of(h5::select(h5::make_space(dims), start, h5::one_frame(dims)),
                             {{}, shape_.width, shape_.height, shape_.type});
}

// Each chunk holds a little of many frames, so many are read at once.
NumberArray FrameDataset::read_across_sinograms(uint64_t row) {
    constexpr uint64_t slab_bytes = 256'000'000;
    const size_t line_bytes = shape_.width * stored_type_.bytes;
    if (row < slab_first_ || row >= slab_first_ + slab_rows_) {
        const uint64_t most_rows = std::max<uint64_t>(slab_bytes / (line_bytes * shape_.height), 1);
        slab_rows_ = 0;
        slab_first_ = row - row % most_rows;
        const h5::Dims count{shape_.height, std::min(most_rows, rows() - slab_first_), shape_.width};
        slab_.resize(count[0] * count[1] * line_bytes);
        dataset_.read(h5::select(h5::make_space(dataset_.dims()), {0, slab_first_, 0}, count),
                      type_in_memory(dataset_.id(), stored_type_), h5::select_whole(count), slab_.data());
        slab_rows_ = count[1];
    }
    NumberArray frame{shape_.width, shape_.height, stored_type_, Bytes(line_bytes * shape_.height)};
    for (size_t y = 0; y < shape_.height; ++y) {
        std::memcpy(&frame.values[y * line_bytes], &slab_[(y * slab_rows_ + row - slab_first_) * line_bytes],
                    line_bytes);
    }
    return frame;
}

}  // namespace beambroker
