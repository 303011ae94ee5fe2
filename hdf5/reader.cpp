#include "hdf5/reader.hpp"

#include <cerrno>
#include <cmath>

#include <sys/file.h>

#include "core/error.hpp"
#include "core/series.hpp"
#include "core/text.hpp"

namespace beambroker::h5 {
namespace {

size_t count_of(const Id& space, const std::string& path) {
    const auto count = static_cast<size_t>(check(H5Sget_simple_extent_npoints(space), "measure " + path));
    if (count > max_image_pixels) fail("{} has {} values, which is too many", path, count);
    return count;
}

/// `read` takes a type and a buffer. Text has a fixed or a variable length.
template <class Read>
std::vector<std::string> read_texts(const Id& type, size_t count, const Read& read) {
    std::vector<std::string> texts;
    if (H5Tget_class(type) != H5T_STRING || count == 0) return texts;
    if (H5Tis_variable_str(type) > 0) {
        std::vector<char*> pointers(count);
        read(type, static_cast<void*>(pointers.data()));
        for (char* pointer : pointers) {
            texts.push_back(pointer == nullptr ? "" : valid_utf8(trim(pointer)));
            H5free_memory(pointer);
        }
        return texts;
    }
    const size_t size = H5Tget_size(type);
    std::string all(size * count, '\0');
    read(type, all.data());
    for (size_t i = 0; i < count; ++i) {
        const std::string_view padded = std::string_view{all}.substr(i * size, size);
        texts.push_back(valid_utf8(trim(padded.substr(0, padded.find('\0')))));
    }
    return texts;
}

}  // namespace

Dims dims_of(const Id& space) {
    Dims dims(static_cast<size_t>(check(H5Sget_simple_extent_ndims(space), "read a shape")));
    check(H5Sget_simple_extent_dims(space, dims.data(), nullptr), "read a shape");
    return dims;
}

Reader::Reader(const Path& path) : file_{H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), "open it as HDF5"} {
    // HDF5's own locking is off, since some file systems refuse it. Where they do not, a writer's lock is heeded.
    void* descriptor = nullptr;
    if (H5Fget_vfd_handle(file_, H5P_DEFAULT, &descriptor) < 0) return;
    if (::flock(*static_cast<int*>(descriptor), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        fail("cannot open it as HDF5: another program is still writing it");
    }
}

bool Reader::exists(const std::string& path) const {
    const bool found = !path.empty() && H5Oexists_by_name(file_, path.c_str(), H5P_DEFAULT) > 0;
    H5Eclear2(H5E_DEFAULT);
    return found;
}

bool Reader::is_dataset(const std::string& path) const {
    return exists(path) && H5Iget_type(Id{H5Oopen(file_, path.c_str(), H5P_DEFAULT), "open " + path}) == H5I_DATASET;
}

bool Reader::is_virtual(const std::string& path) const {
    return is_dataset(path) &&
           H5Pget_layout(Id{H5Dget_create_plist(open_dataset(path)), "examine " + path}) == H5D_VIRTUAL;
}

bool Reader::is_broken_link(const std::string& path) const {
    const bool linked = H5Lexists(file_, path.c_str(), H5P_DEFAULT) > 0;
    return !exists(path) && linked;
}

std::optional<std::pair<std::string, std::string>> Reader::external_link(const std::string& path) const {
    H5L_info_t link{};
    if (!has_link(path) || H5Lget_info(file_, path.c_str(), &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_EXTERNAL)
        return std::nullopt;
    Bytes value(link.u.val_size);  // NOLINT(cppcoreguidelines-pro-type-union-access)
    check(H5Lget_val(file_, path.c_str(), value.data(), value.size(), H5P_DEFAULT), "follow " + path);
    const char* file = nullptr;
    const char* inside = nullptr;
    check(H5Lunpack_elink_val(value.data(), value.size(), nullptr, &file, &inside), "follow " + path);
    return std::pair{file, inside};
}

Id Reader::open_dataset(const std::string& path, hid_t access) const {
    H5L_info_t link{};
    std::string what = path;
    if (H5Lget_info(file_, path.c_str(), &link, H5P_DEFAULT) >= 0 && link.type == H5L_TYPE_EXTERNAL) {
        std::string value(link.u.val_size, '\0');
        const char* file = nullptr;
        check(H5Lget_val(file_, path.c_str(), value.data(), value.size(), H5P_DEFAULT), "follow " + path);
        check(H5Lunpack_elink_val(value.data(), value.size(), nullptr, &file, nullptr), "follow " + path);
        what = file;
    }
    return {H5Dopen2(file_, path.c_str(), access), "open " + what};
}

std::vector<std::string> Reader::list(const std::string& group) const {
    std::vector<std::string> names;
    if (!exists(group) || is_dataset(group)) return names;
    const auto add = [](hid_t, const char* name, const H5L_info_t*, void* list) -> herr_t {
        static_cast<std::vector<std::string>*>(list)->emplace_back(name);
        return 0;
    };
    check(H5Literate_by_name(file_, group.c_str(), H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names, H5P_DEFAULT),
          "list " + group);
    return names;
}

std::vector<std::string> Reader::datasets() const {
    std::vector<std::string> paths;
    const auto add = [](hid_t, const char* name, const auto* object, void* list) -> herr_t {
        if (object->type == H5O_TYPE_DATASET) {
            static_cast<std::vector<std::string>*>(list)->push_back(std::string{"/"} + name);
        }
        return 0;
    };
    check(H5Ovisit2(file_, H5_INDEX_NAME, H5_ITER_INC, add, &paths, H5O_INFO_BASIC), "list its datasets");
    return paths;
}

std::vector<std::string> Reader::groups_of_class(const std::string& group, const std::string& nx_class) const {
    std::vector<std::string> found;
    for (const std::string& name : list(group)) {
        std::string path = fmt::format("{}/{}", group == "/" ? "" : group, name);
        if (text_attribute(path, "NX_class") == nx_class) found.push_back(std::move(path));
    }
    return found;
}

Dims Reader::dims(const std::string& path) const {
    return dims_of({H5Dget_space(open_dataset(path)), "measure " + path});
}

size_t Reader::count(const std::string& path) const {
    return exists(path) ? count_of({H5Dget_space(open_dataset(path)), "measure " + path}, path) : 0;
}

void Reader::read(const std::string& path, hid_t type, void* values) const {
    check(H5Dread(open_dataset(path), type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), "read " + path);
}

std::vector<std::string> Reader::texts(const std::string& path) const {
    if (!exists(path)) return {};
    return read_texts({H5Dget_type(open_dataset(path)), "examine " + path}, count(path),
                      [&](hid_t type, void* values) { read(path, type, values); });
}

std::string Reader::text(const std::string& path) const {
    const std::vector<std::string> all = texts(path);
    return all.empty() ? "" : all.front();
}

std::optional<double> Reader::number(const std::string& path) const {
    if (!exists(path)) return std::nullopt;
    if (H5Tget_class(Id{H5Dget_type(open_dataset(path)), "examine " + path}) == H5T_STRING)
        return parse_number(text(path));
    const std::vector<double> all = values<double>(path);
    return !all.empty() && std::isfinite(all.front()) ? std::optional{all.front()} : std::nullopt;
}

std::optional<Id> Reader::open_attribute(const std::string& path, const char* name) const {
    if (!exists(path)) return std::nullopt;
    // Not opened by name: across an external link, HDF5 1.14 then looks for an attribute's text in the wrong file.
    const Id object{H5Oopen(file_, path.c_str(), H5P_DEFAULT), "open " + path};
    if (H5Aexists(object, name) <= 0) return std::nullopt;
    return Id{H5Aopen(object, name, H5P_DEFAULT), fmt::format("open {}@{}", path, name)};
}

std::string Reader::text_attribute(const std::string& path, const char* name) const {
    const auto attribute = open_attribute(path, name);
    if (!attribute) return {};
    const std::string action = fmt::format("read {}@{}", path, name);
    const auto all = read_texts({H5Aget_type(*attribute), action}, count_of({H5Aget_space(*attribute), action}, path),
                                [&](hid_t type, void* values) { check(H5Aread(*attribute, type, values), action); });
    return all.empty() ? "" : all.front();
}

std::vector<double> Reader::numbers_attribute(const std::string& path, const char* name) const {
    const auto attribute = open_attribute(path, name);
    if (!attribute) return {};
    const std::string action = fmt::format("read {}@{}", path, name);
    std::vector<double> all(count_of({H5Aget_space(*attribute), action}, path));
    if (!all.empty()) check(H5Aread(*attribute, H5T_NATIVE_DOUBLE, all.data()), action);
    return all;
}

}  // namespace beambroker::h5
