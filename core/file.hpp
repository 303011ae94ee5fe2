#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "core/bytes.hpp"

namespace beambroker {

using Path = std::filesystem::path;

/// Who may use a new file. What is not set is left to the process's group and umask.
struct FileAccess {
    std::optional<uint32_t> group_id;
    std::optional<uint32_t> mode;
};

/// An open file. Every failure is an Error with the path and the system's reason. Before it fails for lack of space, it
/// has all ExpendableFiles removed and tries again.
class File {
public:
    static File open_for_reading(const Path& path);
    static File open_for_update(const Path& path);
    /// Fails if anything has that name, a link included.
    static File create(const Path& path, const FileAccess& access = {});
    /// As `create`, but gives nothing where the name is taken.
    static std::optional<File> try_create(const Path& path, const FileAccess& access = {});

    File(File&& other) noexcept;
    File& operator=(File&& other) noexcept;
    ~File();

    Bytes read_to_end() const;
    /// Fewer than `size` bytes where the file ends.
    Bytes read_at(uint64_t offset, size_t size) const;
    /// Gives how many it has read.
    size_t read_at(uint64_t offset, std::span<uint8_t> bytes) const;
    void write_at(uint64_t offset, ByteSpan bytes) const;
    uint64_t size() const;
    void truncate(uint64_t size) const;
    /// Returns when the storage device holds what was written.
    void sync() const;
    /// Has the device begin on the first `bytes`, so that `sync` has less to wait for. Only `sync` reports a failure.
    void start_write_back(uint64_t bytes) const;
    /// Takes an advisory lock that ends with this object or its process. It spans the nodes of a cluster file system,
    /// unless that has no locks or is mounted to keep them local. The file must be open for update.
    enum class Lock { taken, held_by_another, unsupported };
    Lock try_lock() const;
    /// False once it has been removed.
    bool has_name() const;
    void grant(const FileAccess& access) const;
    const Path& path() const { return path_; }

private:
    File(int descriptor, Path path);

    int descriptor_;
    Path path_;
};

Bytes read_file(const Path& path);

/// A file that a person typed or saved, as UTF-8.
std::string read_text_file(const Path& path);

/// Readers see either the old file or the whole new one.
void replace_file(const Path& path, ByteSpan contents, const FileAccess& access = {});
void replace_file(const Path& path, const std::function<void(const File&)>& fill, const FileAccess& access);

/// Creates the directory and its parents, where they are missing.
void make_directory(const Path& path);

/// Creates one directory, unless its name is taken. It can be entered by whoever `access` lets read a file.
void make_subdirectory(const Path& path, const FileAccess& access);

/// Returns when the storage device holds the directory's list of names.
void sync_directory(const Path& path);

/// Whether anything has that name, even a link to nothing.
bool name_taken(const Path& path);

}  // namespace beambroker
