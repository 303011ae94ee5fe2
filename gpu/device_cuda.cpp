#include <algorithm>
#include <atomic>
#include <cstddef>
#include <utility>

#include <fmt/core.h>

#include "gpu/device.hpp"
#include "gpu/stream.hpp"

namespace beambroker::gpu {
namespace {

/// CUDA would answer 0 for a thread that has chosen none, and going back to that would make a context there.
thread_local int selected = -1;

std::atomic<int>& first_usable() {
    static std::atomic<int> index = -1;
    return index;
}

}  // namespace

void select_device(int index) {
    if (std::exchange(selected, index) != index && cudaSetDevice(index) != cudaSuccess) discharge_error();
}

int selected_device() {
    if (selected < 0) select_device(std::max(first_usable().load(), 0));
    return selected;
}

DeviceScope::DeviceScope(int index) : before_{selected} {
    select_device(index);
}

DeviceScope::~DeviceScope() {
    if (before_ >= 0) select_device(before_);
}

int device_count() {
    int count = 0;
    if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
    discharge_error();
    return 0;
}

DeviceInfo find_device(int index) {
    int driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
        discharge_error();
        return {false, "no NVIDIA driver is installed"};
    }
    cudaDeviceProp properties{};
    cudaError_t status = cudaGetDeviceProperties(&properties, index);
    // A waiting worker still spins, but gives way to the threads that receive and write.
    if (status == cudaSuccess) status = cudaInitDevice(index, cudaDeviceScheduleYield, cudaInitDeviceFlagsAreValid);
    if (status != cudaSuccess) {
        discharge_error();
        return {false, cudaGetErrorString(status)};
    }
    if (10 * properties.major + properties.minor < 75)
        return {false, fmt::format("{} is older than Turing", properties.name)};
    int none = -1;
    first_usable().compare_exchange_strong(none, index);
    return {true, properties.name,
            fmt::format("{:04x}:{:02x}:{:02x}.0", properties.pciDomainID, properties.pciBusID, properties.pciDeviceID)};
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
