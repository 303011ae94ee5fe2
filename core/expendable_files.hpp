#pragma once

#include <atomic>
#include <exception>
#include <vector>

#include "core/file.hpp"
#include "core/non_copyable.hpp"

namespace beambroker {

/// Files that can be made again, and that are all removed together as soon as anything in this process finds its disk
/// or its quota full. Their writer need not stop first: they are emptied under it, as often as it fills them. Any
/// thread may call any function.
class ExpendableFiles : NonCopyable {
public:
    ExpendableFiles() = default;
    ~ExpendableFiles();

    /// The file must exist. If the others have been removed, so is this one.
    void add(const Path& path);
    void remove();
    bool removed() const { return removed_; }
    /// From now on they stay. False if that is too late.
    bool keep();

    /// While one lives, its thread writes what is worth no more than these files, and has none of them removed.
    class LowPriority : NonCopyable {
    public:
        LowPriority();
        ~LowPriority();
    };

    static void remove_all();
    /// It rises whenever space is freed.
    static uint64_t removals();

private:
    void remove_while_locked();

    std::vector<File> files_;
    std::atomic<bool> removed_ = false;
};

/// Whether the system's reason, with which the message ends, is a full disk or quota.
bool is_lack_of_space(const std::exception& error);

}  // namespace beambroker
