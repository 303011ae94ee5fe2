#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/non_copyable.hpp"
#include "hdf5/reader.hpp"
#include "input/files/hdf5_mappings.hpp"
#include "input/frame_source.hpp"

namespace beambroker {

/// It is not the file that was opened if the dataset is behind an external link. The caller holds the h5::Lock.
Path file_holding(const h5::Id& dataset);

/// A dataset that gives only values that were written. HDF5 reads the others, and those whose source file is absent,
/// as the fill value and without a word; here they are an error. So a virtual dataset is not left to HDF5, but followed
/// to its sources. The caller holds the h5::Lock.
class WrittenDataset : NonCopyable {
public:
    /// Sources are looked for beside the file that holds the dataset, and then in `directory`.
    WrittenDataset(const h5::Reader& file, const std::string& path, Path directory, int depth = 0);
    ~WrittenDataset();

    const h5::Id& id() const { return dataset_; }
    const h5::Dims& dims() const { return dims_; }

    /// The selected frame as it is stored, if that is as one chunk of this size and type, in an encoding of ours.
    /// Otherwise it is empty.
    ImageFetch locate_chunk(const h5::Id& frame, EncodedImage wanted);
    /// Likewise, and also if the frames lie uncompressed one after the other.
    std::optional<ChunkPlace> place_of(const h5::Id& frame, EncodedImage wanted);
    /// As H5Dread. The pixels between the tiles of a virtual dataset get its fill value.
    void read(const h5::Id& selection, hid_t type, const h5::Id& target, void* values);

private:
    struct Source;

    bool is_one_chunk(const h5::Box& bounds, const EncodedImage& wanted) const;
    void examine_chunks(const h5::Reader& file, const std::string& path);
    void list_sources();
    void require_within(const h5::Id& selection) const;
    hsize_t chunk_bytes(const h5::Dims& start) const;
    std::optional<uint64_t> chunk_offset(const h5::Dims& start, hsize_t bytes);
    void require_stored(const h5::Id& selection) const;
    std::vector<const h5::Mapping*> mappings_in(const h5::Id& selection) const;
    hsize_t mapped_pixels(const h5::Dims& start) const;
    void require_mapped(const h5::Id& selection);
    Path find_file(const std::string& name) const;
    WrittenDataset& open_source(const h5::Mapping& mapping, const h5::Id& selection);
    static h5::Id part_in_source(const h5::Mapping& mapping, const WrittenDataset& source, const h5::Id& selection);

    Path directory_;
    int depth_;
    h5::Id dataset_;
    h5::Id properties_;
    h5::Dims dims_;
    H5D_layout_t layout_ = H5D_CONTIGUOUS;
    bool links_to_input_ = false;  ///< it is in a master from `process --results-only`
    h5::Dims chunk_;
    std::optional<Encoding> chunk_encoding_;  ///< set if it is one of ours
    std::optional<PixelType> chunk_type_;     ///< set if the values are stored as such pixels are in memory
    std::shared_ptr<const File> file_;        ///< once a chunk has been located in it
    std::vector<h5::Mapping> mappings_;
    std::optional<hsize_t> most_mapped_pixels_;  ///< of any frame, once that was needed
    std::map<std::pair<std::string, std::string>, std::unique_ptr<Source>> sources_;  ///< by file and dataset
    std::vector<Source*> open_sources_;
};

}  // namespace beambroker
