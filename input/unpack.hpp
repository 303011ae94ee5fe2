#pragma once

#include "core/bytes.hpp"
#include "core/file.hpp"

namespace beambroker {

/// Undoes gzip or bzip2, which it tells by their first bytes. Anything else is returned as it is.
Bytes unpack(Bytes bytes);
bool is_packed(ByteSpan start);

/// The first `size` bytes of what a file unpacks to, or as many as can be had cheaply.
Bytes unpack_start(const Path& path, size_t size);

}  // namespace beambroker
