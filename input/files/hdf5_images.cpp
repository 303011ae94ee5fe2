#include "input/files/hdf5_images.hpp"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/series.hpp"
#include "core/text.hpp"
#include "input/files/hdf5_selection.hpp"

namespace beambroker {
namespace {

std::string describe(const std::vector<ImageDataset>& images) {
    constexpr size_t most_listed = 20;
    std::vector<std::string> listed;
    for (size_t i = 0; i < std::min(images.size(), most_listed); ++i) {
        listed.push_back(fmt::format("{} [{}]", printable(images[i].path, 200), fmt::join(images[i].dims, ", ")));
    }
    if (images.size() > most_listed) listed.push_back(fmt::format("and {} more", images.size() - most_listed));
    return join(listed, ", ");
}

/// For a filter that is missing, HDF5 names only the directory in which it looked.
void require_filters(const h5::Id& dataset) {
    const h5::Id properties{H5Dget_create_plist(dataset), "examine a dataset"};
    for (unsigned i = 0; std::cmp_less(i, H5Pget_nfilters(properties)); ++i) {
        std::array<char, 64> name{};
        const H5Z_filter_t filter =
            H5Pget_filter2(properties, i, nullptr, nullptr, nullptr, name.size(), name.data(), nullptr);
        if (H5Zfilter_avail(filter) > 0) continue;
        const std::string_view words = name.data();
        fail("its HDF5 filter, {} ({}), is not installed; set HDF5_PLUGIN_PATH to the plugin's directory", filter,
             printable(words.substr(0, words.find(';'))));
    }
}

}  // namespace

Location::Location(const std::string& source) : file{source} {
    const size_t separator = source.rfind("::");
    if (separator == std::string::npos || name_taken(file)) return;
    file = source.substr(0, separator);
    dataset = source.substr(separator + 2);
    while (dataset.size() > 1 && dataset.ends_with('/')) dataset.pop_back();
    if (!dataset.empty() && !dataset.starts_with('/')) dataset.insert(0, 1, '/');
}

std::vector<ImageDataset> list_images(const h5::Reader& file) {
    std::vector<ImageDataset> images;
    for (const std::string& path : file.datasets()) {
        const h5::Dims dims = file.dims(path);
        if (dims.size() < 2 || dims.size() > 4 || dims.back() < 2) continue;
        const bool image_shaped = dims[dims.size() - 2] > 1 || (dims.size() > 2 && dims.front() > 1);
        if (image_shaped && number_type_of(file.open_dataset(path))) images.push_back({path, dims});
    }
    return images;
}

std::string only_image(const std::vector<ImageDataset>& candidates) {
    if (candidates.empty()) fail("it has no dataset that holds an image");
    if (candidates.size() > 1) {
        fail("it has several datasets of images; name one as FILE::/DATASET: {}", describe(candidates));
    }
    return candidates.front().path;
}

std::string named_image(const h5::Reader& file, const std::string& path) {
    if (file.is_dataset(path)) return path;
    const std::vector<ImageDataset> images = list_images(file);
    fail("it has no dataset {}{}{}", printable(path, 200), images.empty() ? "" : "; its images are ", describe(images));
}

std::optional<NumberType> number_type_of(const h5::Id& dataset) {
    using Kind = NumberType::Kind;
    h5::Id type{H5Dget_type(dataset), "examine a dataset"};
    if (H5Tget_class(type) == H5T_ENUM) type = {H5Tget_super(type), "examine a dataset"};
    const size_t bytes = std::bit_ceil(H5Tget_size(type));
    const H5T_class_t type_class = H5Tget_class(type);
    if (type_class == H5T_FLOAT) return NumberType{Kind::floating, std::clamp<size_t>(bytes, 4, 8)};
    if ((type_class != H5T_INTEGER && type_class != H5T_BITFIELD) || bytes > 8) return std::nullopt;
    const bool has_sign = type_class == H5T_INTEGER && H5Tget_sign(type) == H5T_SGN_2;
    return NumberType{has_sign ? Kind::signed_integer : Kind::unsigned_integer, bytes};
}

h5::Id type_in_memory(const h5::Id& dataset, NumberType type) {
    const std::string action = "read the pixels";
    const hid_t real = type.bytes == 4 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
    h5::Id in_memory{type.kind == NumberType::Kind::floating
                         ? H5Tcopy(real)
                         : H5Tget_native_type(h5::Id{H5Dget_type(dataset), action}, H5T_DIR_ASCEND),
                     action};
    if (H5Tget_size(in_memory) != type.bytes) fail("its integers have padding, which is not supported");
    return in_memory;
}

NumberArray read_first_image(const h5::Id& dataset) {
    const auto type = number_type_of(dataset);
    if (!type) fail("its values are not integers, bools or floats");
    const h5::Dims dims = h5::dims_of({H5Dget_space(dataset), "read the pixels"});
    const hsize_t width = dims.back();
    const hsize_t height = dims[dims.size() - 2];
    check_image_size(width, height);

    const h5::Id in_memory = type_in_memory(dataset, *type);
    NumberArray array{static_cast<uint32_t>(width), static_cast<uint32_t>(height), *type,
                      Bytes(width * height * type->bytes)};
    const h5::Dims count = h5::one_frame(dims);
    const h5::Id first = h5::select(h5::make_space(dims), h5::Dims(dims.size()), count);
    read_selection(dataset, first, in_memory, h5::make_space(count), array.values.data());
    return array;
}

void read_selection(const h5::Id& dataset, const h5::Id& selection, hid_t type, const h5::Id& target, void* values) {
    try {
        h5::check(H5Dread(dataset, type, target, selection, H5P_DEFAULT, values), "read the pixels");
    } catch (const Error&) {
        require_filters(dataset);
        throw;
    }
}

}  // namespace beambroker
