#include "core/bytes.hpp"

#include <xxhash.h>

namespace beambroker {

uint64_t checksum_of(ByteSpan bytes) {
    return XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace beambroker
