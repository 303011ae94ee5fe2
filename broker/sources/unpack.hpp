#pragma once

#include "core/bytes.hpp"

namespace beambroker {

/// Undoes gzip or bzip2, which it tells by their first bytes. Anything else is returned as it is.
Bytes unpack(Bytes bytes);

}  // namespace beambroker
