#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace beambroker::gpu {

/// Only with CUDA. Lends page-locked memory, in which a chunk needs no copy on its way to any device. Pinning takes
/// long, so what comes back is lent again. It gives null beyond `most_bytes`, or if there is none. Any thread may ask.
std::function<std::shared_ptr<uint8_t>(size_t bytes)> make_pinned_pool(size_t most_bytes);

}  // namespace beambroker::gpu
