#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/sources/hdf5_reader.hpp"
#include "core/frame.hpp"

namespace beambroker {

struct FrameShape {
    size_t channels = 0;
    uint32_t width = 0;
    uint32_t height = 0;
    PixelType type = PixelType::uint32;

    bool operator==(const FrameShape&) const = default;
};

/// A dataset of shape [y, x], [n, y, x] or [n, channel, y, x]. HDF5 reads a frame that was never written, or whose
/// source file is absent, as the fill value and without a word; here that is an error. The caller holds the h5::Lock.
class FrameDataset {
public:
    /// `directory` is where the sources of a virtual dataset are looked for. Floats and 64-bit integers become
    /// pixels of `convert_to`.
    FrameDataset(const h5::Reader& file, const std::string& path, Path directory, PixelType convert_to, int depth = 0);
    ~FrameDataset();
    FrameDataset(const FrameDataset&) = delete;
    FrameDataset& operator=(const FrameDataset&) = delete;

    uint64_t rows() const { return dims_.size() == 2 ? 1 : dims_.front(); }
    bool converts() const { return converts_; }
    bool has_doubles() const { return has_doubles_; }
    const FrameShape& shape() const { return shape_; }
    EncodedImage read(uint64_t row, size_t channel);

private:
    /// The part of a virtual dataset that one source fills.
    struct Mapping {
        std::string file;
        std::string dataset;
        h5::Dims first;
        h5::Dims last;
        bool whole_frames = false;  ///< a block of whole frames, from a block of the source
        h5::Dims source_first;      ///< empty if it is all of the source
    };
    struct Source;

    void cache_a_layer_of_chunks(const std::string& path, size_t value_bytes);
    void list_mappings(const h5::Id& properties);
    bool add_scattered_rows(const Mapping& mapping, const h5::Id& rows, const h5::Id& source_rows);
    Source& open_source(const Mapping& mapping);
    EncodedImage read_virtual(const h5::Dims& start);
    EncodedImage read_chunk(const h5::Dims& start, size_t size, Encoding encoding) const;
    EncodedImage read_pixels(const h5::Dims& start) const;

    const h5::Reader& file_;
    Path directory_;
    int depth_;
    h5::Id dataset_;
    h5::Dims dims_;
    FrameShape shape_;
    bool converts_ = false;
    bool has_doubles_ = false;
    H5D_layout_t layout_ = H5D_CONTIGUOUS;
    h5::Dims chunk_;
    std::optional<Encoding> chunk_encoding_;  ///< set if each chunk is one frame, in an encoding of ours
    std::vector<Mapping> mappings_;
    bool scattered_ = false;  ///< its sources take turns, so all stay open; otherwise only the one last used does
    std::map<std::pair<std::string, std::string>, std::unique_ptr<Source>> sources_;  ///< by file and dataset
};

}  // namespace beambroker
