#include "gpu/limits.hpp"

namespace beambroker::gpu {

SharedBytes pinned_copy(ByteSpan /*bytes*/) {
    throw Error{"this build has no CUDA"};
}

double uploads_per_second(std::span<const ByteSpan> /*chunks*/, size_t /*streams*/, double /*seconds*/,
                          Fallbacks& /*fallbacks*/) {
    throw Error{"this build has no CUDA"};
}

size_t device_bytes_in_use() {
    return 0;
}

}  // namespace beambroker::gpu
