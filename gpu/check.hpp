#pragma once

#include <string>

#include <cuda_runtime_api.h>

#include "gpu/device.hpp"

namespace beambroker::gpu {

inline void check(cudaError_t status, const char* action) {
    if (status != cudaSuccess) throw Error{std::string{action} + ": " + cudaGetErrorString(status)};
}

/// Follows every kernel launch. It only looks: discharging an error is the fallback helper's job.
inline void check_launch(const char* kernel) {
    check(cudaPeekAtLastError(), kernel);
}

}  // namespace beambroker::gpu
