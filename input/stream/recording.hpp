#pragma once

#include <string>
#include <variant>
#include <vector>

#include "core/file.hpp"
#include "core/frame.hpp"

namespace beambroker {

/// Raw messages from the disk, in the order given. Each path is one of:
/// - a file of kept messages, as `replay --record` and the daemon write them;
/// - a file with one Stream V2 message, NAME.cbor;
/// - a directory of such files, or of Stream V1 messages as files named NAME_partN.
/// Files with one message or part may be packed by gzip or bzip2.
class Recording {
public:
    static bool recognises(const Path& path);

    explicit Recording(const std::vector<std::string>& paths);

    size_t size() const { return messages_.size(); }
    RawMessage read(size_t index) const;
    /// Of files that end in the middle of a message, as a crash leaves them.
    const std::vector<std::string>& warnings() const { return warnings_; }

private:
    using PartFiles = std::vector<Path>;

    void add_directory(const Path& directory);
    void add_kept_messages(const Path& path);

    std::vector<std::variant<RawMessage, PartFiles>> messages_;
    std::vector<std::string> warnings_;
};

}  // namespace beambroker
