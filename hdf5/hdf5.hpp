#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <hdf5.h>

#include "core/bytes.hpp"
#include "core/pixels.hpp"

/// A thin, checked layer over HDF5's C interface.
namespace beambroker::h5 {

/// Held round all use of HDF5, which is not always built thread-safe.
class Lock {
public:
    Lock();

private:
    std::lock_guard<std::recursive_mutex> guard_;
};

/// Throws an Error with the innermost cause on HDF5's error stack.
[[noreturn]] void fail_with_cause(const std::string& action);

template <class Status>
Status check(Status status, const std::string& action) {
    if (status < 0) fail_with_cause(action);
    return status;
}

/// Owns an HDF5 identifier of any kind.
class Id {
public:
    Id() = default;
    Id(hid_t id, const std::string& action);
    Id(Id&& other) noexcept : id_{std::exchange(other.id_, H5I_INVALID_HID)} {}
    Id& operator=(Id&& other) noexcept {
        std::swap(id_, other.id_);
        return *this;
    }
    ~Id();

    operator hid_t() const { return id_; }
    /// Closes now, and reports a failure, which the destructor cannot.
    void close(const std::string& action);
    /// How many the program holds. It does not take the Lock.
    static int64_t count();

private:
    hid_t id_ = H5I_INVALID_HID;
};

using Dims = std::vector<hsize_t>;

/// No dimensions give a scalar.
Id make_space(const Dims& dims, const Dims& max_dims = {});
Id select(Id space, const Dims& start, const Dims& count);
Id make_properties(hid_t kind);
/// For creating a dataset with chunks of this shape.
Id chunked(const Dims& chunk);
Id text_type();
hid_t type_of(PixelType type);

template <class T>
hid_t type_of() {
    if constexpr (std::is_same_v<T, double>) return H5T_NATIVE_DOUBLE;
    if constexpr (std::is_same_v<T, float>) return H5T_NATIVE_FLOAT;
    if constexpr (std::is_same_v<T, int64_t>) return H5T_NATIVE_INT64;
    if constexpr (std::is_same_v<T, uint64_t>) return H5T_NATIVE_UINT64;
    if constexpr (std::is_integral_v<T>) return type_of(*pixel_type_with(sizeof(T), std::is_signed_v<T>));
}

// The block of a dataset that begins at `start` and has the shape `count`.
void read_block(hid_t dataset, const Dims& start, const Dims& count, hid_t type, void* values,
                const std::string& action);
void write_block(hid_t dataset, const Dims& start, const Dims& count, hid_t type, const void* values,
                 const std::string& action);

/// A file, group or dataset that is being written. Attribute setters return the node, so that they chain.
class Node {
public:
    explicit Node(Id id) : id_{std::move(id)} {}
    operator hid_t() const { return id_; }
    Id& id() { return id_; }

    Node group(const std::string& name, const std::string& nx_class) const;
    Node dataset(const std::string& name, hid_t type, const Id& space, hid_t properties = H5P_DEFAULT) const;
    Node text(const std::string& name, const std::string& value) const;
    Node texts(const std::string& name, const std::vector<std::string>& values) const;

    template <class T>
    Node scalar(const std::string& name, T value) const {
        return write(name, type_of<T>(), {}, &value);
    }

    template <class T>
    Node array(const std::string& name, const std::vector<T>& values, const Dims& dims = {}) const {
        return write(name, type_of<T>(), dims.empty() ? Dims{values.size()} : dims, values.data());
    }

    /// A list whose values are written later, a stretch at a time.
    Node list(const std::string& name, hid_t type, hsize_t length) const {
        return dataset(name, type, make_space({length}));
    }
    /// Into such a list. These two take the Lock themselves.
    void write_stretch(hsize_t first, hsize_t count, hid_t type, const void* values) const;
    void write_texts(const std::vector<hsize_t>& places, const std::vector<std::string>& values) const;

    /// A number with its unit; nothing if there is no number.
    void quantity(const std::string& name, std::optional<double> value, const std::string& unit) const;

    void link_to_file(const std::string& name, const std::string& file, const std::string& path) const;
    void hard_link(const std::string& name, const std::string& path) const;

    const Node& attribute(const std::string& name, const std::string& value) const;
    const Node& attribute(const std::string& name, int64_t value) const;

    template <class T>
    const Node& attribute(const std::string& name, const std::vector<T>& values) const {
        return write_attribute(name, type_of<T>(), {values.size()}, values.data());
    }

private:
    Node write(const std::string& name, hid_t type, const Dims& dims, const void* values) const;
    const Node& write_attribute(const std::string& name, hid_t type, const Dims& dims, const void* values) const;

    Id id_;
};

/// HDF5 leaks the memory of whatever it cannot write out on closing. After this, a file on a full disk closes cleanly.
void discard_further_writes(const Node& file);

/// A file in memory, in the oldest format that holds its contents. Building files there keeps HDF5, and so its lock,
/// away from the disk: a stalled or full disk then costs an ordinary write, with an ordinary error.
Node create_in_memory();
Bytes image_of(const Node& file);

/// Has `work` add to a file on the disk what is too large to build in memory. The caller need not hold the Lock.
void extend_on_disk(const std::string& path, const std::function<void(const Node& file)>& work);

/// HDF5 locks each file that it opens with flock, and fails where that is refused. To be called before there is a
/// second thread.
void do_without_file_locks();

}  // namespace beambroker::h5
