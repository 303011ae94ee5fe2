#include "gpu/fallback.hpp"

#include <fmt/core.h>

namespace beambroker::gpu {
namespace {

struct Description {
    const char* name;
    const char* consequence;
};

constexpr std::array<Description, all_fallbacks.size()> descriptions{{
    {"decode", "a frame was left to the host decoder"},
    {"allocation", "memory was taken outside the pool"},
    {"stream", "a worker uses the CPU for this series"},
    {"analysis", "a frame was analysed on the CPU"},
    {"beam_stop", "frames were added up on the host"},
    {"beam_center", "the beam centre was looked for on the host"},
    {"graph", "a worker queues its kernels one by one"},
    {"indexer", "a frame was indexed on the CPU"},
    {"model", "the ellipsoid was worked out on the CPU"},
    {"nufft", "a non-uniform FFT was done on the CPU"},
    {"tomography", "slices were reconstructed on the CPU"},
}};

}  // namespace

const char* name_of(Fallback fallback) {
    return descriptions.at(static_cast<size_t>(fallback)).name;
}

void Fallbacks::fail_if_forced(Fallback fallback) {
    std::atomic<int>& forced = forced_.at(static_cast<size_t>(fallback));
    if (forced > 0 && forced.fetch_sub(1) > 0) provoke_error();
}

void Fallbacks::recover_from(Fallback fallback, const Error& error) {
    const auto index = static_cast<size_t>(fallback);
    ++counts_.at(index);
    if (discharge_error()) {
        problems_.warn(fmt::format("gpu {}", name_of(fallback)),
                       fmt::format("GPU: {}; {}", error.what(), descriptions.at(index).consequence));
    } else if (!device_lost_.exchange(true)) {
        problems_.raise("gpu lost", fmt::format("the GPU is lost to this process ({})", error.what()));
    }
}

}  // namespace beambroker::gpu
