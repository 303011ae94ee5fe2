#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hdf5/reader.hpp"
#include "input/number_array.hpp"

/// Images in HDF5 files of any layout. The caller holds the h5::Lock.
namespace beambroker {

/// What "file" or "file::/dataset" names.
struct Location {
    /// A file whose own name has "::" in it is taken as that file.
    explicit Location(const std::string& source);

    Path file;
    std::string dataset;  ///< empty if none is named
};

struct ImageDataset {
    std::string path;
    h5::Dims dims;
};

/// The datasets of numbers whose shape ends in the rows and columns of an image. In a stack, one row is enough.
std::vector<ImageDataset> list_images(const h5::Reader& file);

/// The path of the one candidate. Throws with the list if there are several, or none.
std::string only_image(const std::vector<ImageDataset>& candidates);

/// `path`, if it is a dataset. Throws with the file's images if it is not.
std::string named_image(const h5::Reader& file, const std::string& path);

/// The type in which a dataset's values are read, if they are numbers. h5py's bool is one.
std::optional<NumberType> number_type_of(const h5::Id& dataset);
/// The same for HDF5.
h5::Id type_in_memory(const h5::Id& dataset, NumberType type);

/// An image lies in the last two dimensions.
NumberArray read_first_image(const h5::Id& dataset);

/// H5Dread, with an error that names a filter that is not installed.
void read_selection(const h5::Id& dataset, const h5::Id& selection, hid_t type, const h5::Id& target, void* values);

}  // namespace beambroker
