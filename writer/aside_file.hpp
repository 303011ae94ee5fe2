#pragma once

#include <string>

#include "core/file.hpp"
#include "core/frame.hpp"

namespace beambroker {

/// Keeps messages that have no row in any data file. It is a CBOR sequence with one map for each:
/// {"time": text, "reason": text, "message": the bytes as they arrived, or an array of them if it had several
/// parts}.
class AsideFile {
public:
    explicit AsideFile(File file) : file_{std::move(file)}, end_{file_.size()} {}

    void append(const RawMessage& message, const std::string& reason);
    void sync() const { file_.sync(); }
    const Path& path() const { return file_.path(); }
    uint64_t size() const { return end_; }

private:
    File file_;
    uint64_t end_;
};

}  // namespace beambroker
