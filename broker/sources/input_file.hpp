#pragma once

#include <memory>
#include <string>
#include <vector>

#include "broker/sources/frame_source.hpp"
#include "broker/sources/hdf5_images.hpp"

namespace beambroker {

/// One of the files that make up a series. It is not held open. Its errors name it.
class InputFile {
public:
    /// As a FrameSource has them.
    struct Count {
        uint64_t announced = 1;
        uint64_t to_read = 1;
    };

    explicit InputFile(Location location);

    std::string name() const { return location_.file.string(); }
    /// "thau_3_2" for thau_3_2_0001.cbf.bz2 and for thau_3_2_master.h5.
    std::string series_name() const;
    /// A CBF or TIFF that cannot be read counts as one frame. An HDF5 file that cannot be read throws.
    Count count_frames() const;

    /// Floats and 64-bit integers become pixels of `convert_to`.
    std::unique_ptr<FrameSource> open(PixelType convert_to) const;
    /// Floats and 64-bit integers become int32, or uint32 if the first usable frame needs that. Throws if none of
    /// the first few frames can be converted.
    std::unique_ptr<FrameSource> open_as_first() const;

private:
    enum class Format { cbf, tiff, master, data_exchange, plain_hdf5 };

    Format find_format() const;

    Location location_;
    Format format_;
};

/// The files that these paths name. A directory stands for its CBF files, or else its TIFF files, in natural order.
std::vector<InputFile> list_input_files(const std::vector<std::string>& paths);

}  // namespace beambroker
