#include "gpu/memory.hpp"

#include "gpu/fallback.hpp"

namespace beambroker::gpu {

void FreeDevice::operator()(void* memory) const {
    const DeviceScope owner{device};
    // For pooled memory cudaFree does not wait, and after a failure kernels that use it may still be queued.
    const bool idle = wait_for_device() == cudaSuccess;
    if (cudaFree(memory) != cudaSuccess || !idle) discharge_error();
}

void FreePinned::operator()(void* memory) const {
    if (cudaFreeHost(memory) != cudaSuccess) discharge_error();
}

void* allocate_device(const Stream& stream, size_t bytes) {
    const auto from_pool = [&] {
        void* memory = nullptr;
        check(cudaMallocAsync(&memory, bytes, stream.get()), "allocating from the memory pool");
        stream.wait();
        return memory;
    };
    const auto directly = [&] {
        void* memory = nullptr;
        check(cudaMalloc(&memory, bytes), "allocating device memory");
        return memory;
    };
    return with_fallback(stream.fallbacks(), Fallback::allocation, from_pool, directly);
}

void* allocate_pinned(size_t bytes) {
    selected_device();  // or the call below could make a context on a device that is not ours
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped | cudaHostAllocPortable), "allocating pinned memory");
    return memory;
}

const void* seen_from_device(const void* memory) {
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, memory), "examining a pointer");
    return attributes.type == cudaMemoryTypeHost ? attributes.devicePointer : nullptr;
}

}  // namespace beambroker::gpu
