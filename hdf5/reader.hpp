#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/file.hpp"
#include "hdf5/hdf5.hpp"

namespace beambroker::h5 {

/// Reads an HDF5 file by absolute paths. What is absent comes back empty; what is there but cannot be read throws.
/// The caller holds the Lock.
class Reader {
public:
    explicit Reader(const Path& path);

    bool exists(const std::string& path) const;
    bool is_dataset(const std::string& path) const;
    bool is_virtual(const std::string& path) const;
    /// Whether there is a link that leads nowhere, such as one to a file that is absent.
    bool is_broken_link(const std::string& path) const;
    bool has_link(const std::string& path) const { return exists(path) || is_broken_link(path); }
    /// The file and the path that an external link names.
    std::optional<std::pair<std::string, std::string>> external_link(const std::string& path) const;
    Id open_dataset(const std::string& path, hid_t access = H5P_DEFAULT) const;
    /// The names in a group, in alphabetical order.
    std::vector<std::string> list(const std::string& group) const;
    /// The path of every dataset in the file itself, once each.
    std::vector<std::string> datasets() const;
    /// The paths of the groups of a NeXus class that are directly in `group`.
    std::vector<std::string> groups_of_class(const std::string& group, const std::string& nx_class) const;

    Dims dims(const std::string& path) const;
    std::vector<std::string> texts(const std::string& path) const;
    std::string text(const std::string& path) const;
    /// The first value, if it is finite.
    std::optional<double> number(const std::string& path) const;

    template <class T>
    std::vector<T> values(const std::string& path) const {
        std::vector<T> all(count(path));
        if (!all.empty()) read(path, type_of<T>(), all.data());
        return all;
    }

    std::string text_attribute(const std::string& path, const char* name) const;
    std::string units(const std::string& path) const { return text_attribute(path, "units"); }
    std::vector<double> numbers_attribute(const std::string& path, const char* name) const;

private:
    size_t count(const std::string& path) const;
    void read(const std::string& path, hid_t type, void* values) const;
    std::optional<Id> open_attribute(const std::string& path, const char* name) const;

    Id file_;
};

Dims dims_of(const Id& space);

}  // namespace beambroker::h5
