#include <cstddef>

#include <fmt/core.h>

#include "gpu/check.hpp"
#include "gpu/device.hpp"

namespace beambroker::gpu {

DeviceInfo find_device() {
    int driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
        discharge_error();
        return {false, "no NVIDIA driver is installed"};
    }
    cudaDeviceProp properties{};
    cudaError_t status = cudaGetDeviceProperties(&properties, 0);
    if (status == cudaSuccess) status = cudaFree(nullptr);  // makes the context
    if (status != cudaSuccess) {
        discharge_error();
        return {false, cudaGetErrorString(status)};
    }
    if (properties.major < 8) return {false, fmt::format("{} is older than Ampere", properties.name)};
    return {true, properties.name};
}

bool discharge_error() {
    // Nothing else removes it: later calls succeed, and the check after the next launch would report the old error.
    static_cast<void>(cudaGetLastError());
    const cudaError_t still = cudaFree(nullptr);
    static_cast<void>(cudaGetLastError());
    return still == cudaSuccess;
}

void provoke_error() {
    void* never = nullptr;
    check(cudaMalloc(&never, size_t{1} << 50), "forced failure");
    throw Error{"forced failure"};
}

}  // namespace beambroker::gpu
