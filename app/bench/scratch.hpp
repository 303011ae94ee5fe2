#pragma once

#include "core/file.hpp"
#include "core/non_copyable.hpp"

namespace beambroker::bench {

/// A new directory inside `parent`, which goes again with all that it holds.
class Scratch : NonCopyable {
public:
    explicit Scratch(const Path& parent);
    ~Scratch();

    const Path& path() const { return path_; }
    void clear() const;

    /// Removes all of them, even those in use, and ends the process.
    [[noreturn]] static void remove_all_and_exit(int code);

private:
    Path path_;
};

}  // namespace beambroker::bench
