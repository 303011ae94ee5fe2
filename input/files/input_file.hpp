#pragma once

#include <memory>
#include <string>
#include <vector>

#include "input/files/hdf5_images.hpp"
#include "input/frame_source.hpp"

namespace beambroker {

/// What a series needs to know of all its files beforehand. The counts are as a FrameSource has them.
struct FileSurvey {
    uint64_t announced = 1;
    uint64_t to_read = 1;
    std::optional<std::vector<GoniometerAxis>> axes;  ///< empty if the file cannot be read
    std::optional<uint64_t> number;                   ///< in its name
};

/// One of the files that make up a series. It is not held open. Its errors name it.
class InputFile {
public:
    explicit InputFile(Location location);

    std::string name() const { return location_.file.string(); }
    /// As a command line would name it from any folder.
    std::string absolute_location() const;
    bool is_image_file() const { return format_ == Format::cbf || format_ == Format::tiff || format_ == Format::edf; }
    /// "thau_3_2" for thau_3_2_0001.cbf.bz2 and for thau_3_2_master.h5.
    std::string series_name() const;
    /// A CBF, TIFF or EDF that cannot be read counts as one frame. An HDF5 file that cannot be read throws.
    FileSurvey survey() const;

    /// Floats and 64-bit integers become pixels of `convert_to`.
    std::unique_ptr<FrameSource> open(PixelType convert_to) const;
    /// Floats and 64-bit integers become int32, or uint32 if the first usable frame needs that. Throws if none of
    /// the first few frames can be converted.
    std::unique_ptr<FrameSource> open_as_first() const;

private:
    enum class Format { cbf, tiff, edf, master, data_exchange, plain_hdf5 };

    Format find_format() const;
    /// 1 for thau_3_2_0001.cbf.bz2.
    std::optional<uint64_t> number() const;

    Location location_;
    Format format_;
};

/// The files that these paths name. A directory stands for its CBF files, or else its TIFF or its EDF files, in natural
/// order.
std::vector<InputFile> list_input_files(const std::vector<std::string>& paths);

}  // namespace beambroker
