#pragma once

#include <string>

#include "core/frame.hpp"
#include "input/files/hdf5_written.hpp"
#include "input/number_array.hpp"

namespace beambroker {

struct FrameShape {
    size_t channels = 0;
    uint32_t width = 0;
    uint32_t height = 0;
    PixelType type = PixelType::uint32;

    bool operator==(const FrameShape&) const = default;
};

/// A dataset of shape [y, x], [n, y, x] or [n, channel, y, x]. To read a frame of which any part was never written is
/// an error. The caller holds the h5::Lock.
class FrameDataset {
public:
    /// A stack in sinogram order is [y, n, x].
    enum class Order { frames, sinograms };

    /// `directory` is where the sources of a virtual dataset are looked for. Floats and 64-bit integers become
    /// pixels of `convert_to`.
    FrameDataset(const h5::Reader& file, const std::string& path, Path directory, PixelType convert_to,
                 Order order = Order::frames);

    uint64_t rows() const { return dataset_.dims().size() == 2 ? 1 : dataset_.dims()[order_ == Order::frames ? 0 : 1]; }
    bool converts() const { return !stored_type_.as_pixels(); }
    bool has_doubles() const { return stored_type_.is_double(); }
    const FrameShape& shape() const { return shape_; }
    const h5::Dims& dims() const { return dataset_.dims(); }
    ImageFetch locate(uint64_t row, size_t channel);
    std::optional<ChunkPlace> place_of(uint64_t row);
    EncodedImage read(uint64_t row, size_t channel) { return locate(row, channel)({}); }

private:
    NumberArray read_across_sinograms(uint64_t row);

    WrittenDataset dataset_;
    Order order_;
    FrameShape shape_;
    NumberType stored_type_;
    Bytes slab_;  ///< in sinogram order, the frames that were read last, as [y, slab_rows_, x]
    uint64_t slab_first_ = 0;
    uint64_t slab_rows_ = 0;
};

}  // namespace beambroker
