#include "hdf5/hdf5.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include <fcntl.h>
#include <unistd.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "hdf5/filters.hpp"

namespace beambroker::h5 {
namespace {

std::atomic<int64_t> open_ids = 0;

std::recursive_mutex& library_mutex() {
    static std::recursive_mutex mutex;
    return mutex;
}

herr_t take_innermost(unsigned depth, const H5E_error2_t* error, void* cause) {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(cause) = error->desc;
    return 0;
}

/// HDF5 caches a conversion of texts for each address at which it has ever had a file's structure, and never drops one.
/// If freed structures stay in its own lists, the same few addresses come again. The other limits are its defaults.
void keep_freed_structures() {
    constexpr int no_limit = -1;
    H5set_free_list_limits(no_limit, no_limit, 4 << 20, 256 << 10, 16 << 20, 1 << 20);
}

}  // namespace

Lock::Lock() : guard_{library_mutex()} {
    static std::once_flag once;
    std::call_once(once, [] {
        H5dont_atexit();  // HDF5's exit handler crashes on a file that could not be closed, as on a full disk
        keep_freed_structures();
        register_filters();
    });
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // a setting of each thread
}

void fail_with_cause(const std::string& action) {
    std::string cause = "HDF5 gives no reason";
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_innermost, &cause);
    H5Eclear2(H5E_DEFAULT);
    // The system's own words are the useful part of a long line of descriptors and addresses.
    constexpr std::string_view marker = "error message = '";
    if (const size_t at = cause.find(marker); at != std::string::npos) {
        cause.erase(0, at + marker.size());
        cause = cause.substr(0, cause.find('\''));
    }
    fail("cannot {}: {}", action, cause);
}

Id::Id(hid_t id, const std::string& action) : id_{check(id, action)} {
    ++open_ids;
}

int64_t Id::count() {
    return open_ids;
}

Id::~Id() {
    if (id_ < 0) return;
    --open_ids;
    const Lock lock;
    if (H5Idec_ref(id_) < 0) H5Eclear2(H5E_DEFAULT);
}

void Id::close(const std::string& action) {
    --open_ids;
    check(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID)), action);
}

Id make_space(const Dims& dims, const Dims& max_dims) {
    if (dims.empty()) return {H5Screate(H5S_SCALAR), "describe a value"};
    return {H5Screate_simple(static_cast<int>(dims.size()), dims.data(), max_dims.empty() ? nullptr : max_dims.data()),
            "describe an array"};
}

Id select(Id space, const Dims& start, const Dims& count) {
    check(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr), "select rows");
    return space;
}

Id make_properties(hid_t kind) {
    return {H5Pcreate(kind), "create a property list"};
}

Id chunked(const Dims& chunk) {
    Id properties = make_properties(H5P_DATASET_CREATE);
    check(H5Pset_chunk(properties, static_cast<int>(chunk.size()), chunk.data()), "set the chunk shape");
    return properties;
}

Id text_type() {
    Id type{H5Tcopy(H5T_C_S1), "describe text"};
    check(H5Tset_size(type, H5T_VARIABLE), "describe text");
    check(H5Tset_cset(type, H5T_CSET_UTF8), "describe text");
    return type;
}

hid_t type_of(PixelType type) {
    switch (type) {
        case PixelType::uint8: return H5T_STD_U8LE;
        case PixelType::uint16: return H5T_STD_U16LE;
        case PixelType::uint32: return H5T_STD_U32LE;
        case PixelType::int8: return H5T_STD_I8LE;
        case PixelType::int16: return H5T_STD_I16LE;
        case PixelType::int32: return H5T_STD_I32LE;
        case PixelType::float32: return H5T_IEEE_F32LE;
    }
    return H5I_INVALID_HID;
}

void read_block(hid_t dataset, const Dims& start, const Dims& count, hid_t type, void* values,
                const std::string& action) {
    const Id block = select({H5Dget_space(dataset), action}, start, count);
    check(H5Dread(dataset, type, make_space(count), block, H5P_DEFAULT, values), action);
}

void write_block(hid_t dataset, const Dims& start, const Dims& count, hid_t type, const void* values,
                 const std::string& action) {
    const Id block = select({H5Dget_space(dataset), action}, start, count);
    check(H5Dwrite(dataset, type, make_space(count), block, H5P_DEFAULT, values), action);
}

Node Node::group(const std::string& name, const std::string& nx_class) const {
    Node node{{H5Gcreate2(id_, name.c_str(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT), "create group " + name}};
    // Durin asks every group for its class, and gives up on one that is marked as UTF-8.
    const Id ascii = text_type();
    check(H5Tset_cset(ascii, H5T_CSET_ASCII), "create group " + name);
    const char* pointer = nx_class.c_str();
    node.write_attribute("NX_class", ascii, {}, static_cast<const void*>(&pointer));
    return node;
}

Node Node::dataset(const std::string& name, hid_t type, const Id& space, hid_t properties) const {
    return Node{{H5Dcreate2(id_, name.c_str(), type, space, H5P_DEFAULT, properties, H5P_DEFAULT), "create " + name}};
}

Node Node::write(const std::string& name, hid_t type, const Dims& dims, const void* values) const {
    Node node = dataset(name, type, make_space(dims));
    if (std::ranges::count(dims, 0) == 0) {
        check(H5Dwrite(node, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), "write " + name);
    }
    return node;
}

Node Node::text(const std::string& name, const std::string& value) const {
    const std::string valid = valid_utf8(value);
    const char* const pointer = valid.c_str();
    return write(name, text_type(), {}, static_cast<const void*>(&pointer));
}

Node Node::texts(const std::string& name, const std::vector<std::string>& values) const {
    std::vector<const char*> pointers(values.size());
    std::ranges::transform(values, pointers.begin(), &std::string::c_str);
    return write(name, text_type(), {values.size()}, static_cast<const void*>(pointers.data()));
}

void Node::write_stretch(hsize_t first, hsize_t count, hid_t type, const void* values) const {
    const Lock lock;
    write_block(id_, {first}, {count}, type, values, "write a list");
}

void Node::write_texts(const std::vector<hsize_t>& places, const std::vector<std::string>& values) const {
    if (places.empty()) return;
    std::vector<const char*> pointers(values.size());
    std::ranges::transform(values, pointers.begin(), &std::string::c_str);
    const Lock lock;
    const Id space{H5Dget_space(id_), "examine a list"};
    check(H5Sselect_elements(space, H5S_SELECT_SET, places.size(), places.data()), "select rows");
    check(H5Dwrite(id_, text_type(), make_space({places.size()}), space, H5P_DEFAULT,
                   static_cast<const void*>(pointers.data())),
          "write texts");
}

void Node::quantity(const std::string& name, std::optional<double> value, const std::string& unit) const {
    if (value) scalar(name, *value).attribute("units", unit);
}

void Node::link_to_file(const std::string& name, const std::string& file, const std::string& path) const {
    check(H5Lcreate_external(file.c_str(), path.c_str(), id_, name.c_str(), H5P_DEFAULT, H5P_DEFAULT), "link " + name);
}

void Node::hard_link(const std::string& name, const std::string& path) const {
    check(H5Lcreate_hard(id_, path.c_str(), id_, name.c_str(), H5P_DEFAULT, H5P_DEFAULT), "link " + name);
}

const Node& Node::write_attribute(const std::string& name, hid_t type, const Dims& dims, const void* values) const {
    const Id attribute{H5Acreate2(id_, name.c_str(), type, make_space(dims), H5P_DEFAULT, H5P_DEFAULT),
                       "create attribute " + name};
    check(H5Awrite(attribute, type, values), "write attribute " + name);
    return *this;
}

const Node& Node::attribute(const std::string& name, const std::string& value) const {
    const char* const pointer = value.c_str();
    return write_attribute(name, text_type(), {}, static_cast<const void*>(&pointer));
}

const Node& Node::attribute(const std::string& name, int64_t value) const {
    return write_attribute(name, H5T_NATIVE_INT64, {}, &value);
}

void discard_further_writes(const Node& file) {
    const Lock lock;
    void* descriptor = nullptr;
    if (H5Fget_vfd_handle(file, H5P_DEFAULT, &descriptor) < 0) return;
    const int nowhere = ::open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nowhere < 0) return;
    ::dup2(nowhere, *static_cast<int*>(descriptor));
    ::close(nowhere);
}

Node create_in_memory() {
    const Id access = make_properties(H5P_FILE_ACCESS);
    check(H5Pset_fapl_core(access, size_t{64} * 1024, false), "set up a file in memory");
    check(H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_V110), "set the file format");
    // HDF5 first looks for the name on disk, so it is one that cannot exist. Two that are open must differ.
    static std::atomic<uint64_t> created = 0;
    const std::string name = fmt::format("/dev/null/{}", ++created);
    return Node{{H5Fcreate(name.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access), "create a file in memory"}};
}

namespace {

/// The cache counts a heap of texts by its size on the disk, and takes several times that in memory. Rows are written
/// once and in order, so a larger one would save nothing.
void keep_cache_small(const Id& access) {
    H5AC_cache_config_t cache{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    check(H5Pget_mdc_config(access, &cache), "read the cache's settings");
    cache.set_initial_size = true;
    cache.initial_size = cache.min_size = cache.max_size = 256'000;
    check(H5Pset_mdc_config(access, &cache), "set the cache's size");
}

}  // namespace

void extend_on_disk(const std::string& path, const std::function<void(const Node& file)>& work) {
    std::optional<Node> file;
    try {
        {
            const Lock lock;
            const Id access = make_properties(H5P_FILE_ACCESS);
            check(H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_V110), "set the file format");
            keep_cache_small(access);
            file.emplace(Id{H5Fopen(path.c_str(), H5F_ACC_RDWR, access), "open the file"});
        }
        work(*file);
        const Lock lock;
        check(H5Fflush(*file, H5F_SCOPE_LOCAL), "write the file");
        file->id().close("close the file");
    } catch (const Error& error) {
        if (file && *file >= 0) discard_further_writes(*file);
        fail("{}: {}", path, error.what());
    }
}

// A property of the opening would be overruled by a site's own value of this variable.
void do_without_file_locks() {
    ::setenv("HDF5_USE_FILE_LOCKING", "FALSE", 1);  // NOLINT(concurrency-mt-unsafe)
}

Bytes image_of(const Node& file) {
    check(H5Fflush(file, H5F_SCOPE_LOCAL), "flush a file in memory");
    Bytes image(static_cast<size_t>(check(H5Fget_file_image(file, nullptr, 0), "measure a file in memory")));
    check(H5Fget_file_image(file, image.data(), image.size()), "copy a file in memory");
    return image;
}

}  // namespace beambroker::h5
