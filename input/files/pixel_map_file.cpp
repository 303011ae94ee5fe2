#include "input/files/pixel_map_file.hpp"

#include <fstream>

#include "core/error.hpp"
#include "input/files/formats.hpp"
#include "input/files/hdf5_images.hpp"
#include "input/files/nexus.hpp"
#include "input/files/nexus_header.hpp"
#include "input/files/tiff_reader.hpp"
#include "input/unpack.hpp"

namespace beambroker {
namespace {

std::string find_map(const h5::Reader& file) {
    const NexusGroups groups{file};
    for (const char* name : {"/pixel_mask", "/detectorSpecific/pixel_mask"}) {
        if (file.exists(groups.detector + name)) return groups.detector + name;
    }
    return only_image(list_images(file));
}

/// The writer needs HDF5's lock too, so a slow disk is waited for before that is taken.
void read_into_cache(const Path& path) {
    constexpr size_t most_bytes = 500'000'000;
    std::vector<char> piece(1'000'000);
    std::ifstream file{path, std::ios::binary};
    for (size_t done = 0; file && done < most_bytes; done += piece.size()) file.read(piece.data(), std::ssize(piece));
}

NumberArray read_map_dataset(const h5::Reader& file, const std::string& path) {
    const h5::Dims dims = file.dims(path);
    if (dims.size() == 3 && dims.front() != 1) fail("{} has 3 dimensions: it holds {} images, not one", path, dims[0]);
    if (dims.size() != 2 && dims.size() != 3) fail("{} has {} dimensions, but an image has 2", path, dims.size());
    NumberArray array = with_context(path, [&] { return read_first_image(file.open_dataset(path)); });
    // In NeXus only the lower 16 bits of a mask value reject a pixel.
    if (is_pixel_mask_name(Path{path}.filename().string()) && array.type.kind != NumberType::Kind::floating) {
        for (size_t at = 0; at < array.values.size(); ++at) {
            if (at % array.type.bytes >= 2) array.values[at] = 0;
        }
    }
    return array;
}

NumberArray read_hdf5(const Location& location) {
    read_into_cache(location.file);
    const h5::Lock lock;
    const h5::Reader file{location.file};
    if (!location.dataset.empty()) return read_map_dataset(file, named_image(file, location.dataset));
    const Path path = find_map(file);
    NumberArray array = read_map_dataset(file, path);
    if (path.filename() != "pixel_mask") return array;

    // A master's mask includes pixel_mask_2 and so on, as it does for its own frames.
    for (const std::string& name : file.list(path.parent_path())) {
        if (name == "pixel_mask" || !is_pixel_mask_name(name)) continue;
        const NumberArray more = read_map_dataset(file, path.parent_path() / name);
        if (more.width != array.width || more.height != array.height)
            fail("{} has another shape than pixel_mask", name);
        for (size_t at = 0; const float value : more.floats())
            array.values[at++ * array.type.bytes] |= value != 0 ? 1 : 0;
    }
    return array;
}

NumberArray read_tiff(const Path& path) {
    TiffReader file{path};
    if (file.page_count() > 1) fail("it holds {} images, not one", file.page_count());
    return file.read_as_drawn(0);
}

NumberArray read_image(const Location& location) {
    // Reading a pipe or a device might never end.
    if (std::error_code error; !std::filesystem::is_regular_file(location.file, error)) {
        fail("{}", error ? error.message() : "it is not a file");
    }
    if (is_hdf5(location.file)) return read_hdf5(location);
    if (!location.dataset.empty()) fail("it is not HDF5, so it has no datasets");
    if (is_tiff(location.file)) return read_tiff(location.file);
    const Bytes bytes = unpack(read_file(location.file));
    if (bytes.empty()) fail("the file is empty");
    if (is_npy(bytes)) return read_npy(bytes);
    if (is_edf(bytes)) return read_edf(bytes);
    if (is_png(bytes)) return read_png(bytes);
    if (is_fit2d_mask(bytes)) return read_fit2d_mask(bytes);
    if (is_cbf(bytes)) return decode_image(open_cbf(location.file)->read(0).images.front());
    fail(
        "it is not a TIFF, HDF5, EDF or .npy file, nor a CBF, a PNG or a Fit2D mask (TIFF and HDF5 must not be "
        "gzipped)");
}

}  // namespace

PixelMap read_pixel_map(const std::string& source) {
    const Location location{source};
    const NumberArray array = with_context(location.file.string(), [&] { return read_image(location); });
    return {source, array.width, array.height, array.floats()};
}

}  // namespace beambroker
