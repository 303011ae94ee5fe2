#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "gpu/stream.hpp"

namespace beambroker::gpu {

struct FreeDevice {
    int device = 0;
    void operator()(void* memory) const;
};

struct FreePinned {
    void operator()(void* memory) const;
};

/// From the device's pool, or else from cudaMalloc. The memory is ready for any stream, and may outlive this one.
void* allocate_device(const Stream& stream, size_t bytes);

/// Page-locked host memory, which copies at full speed and which kernels can write to.
void* allocate_pinned(size_t bytes);

/// Where kernels find that host memory, or null if it is not pinned.
const void* seen_from_device(const void* memory);

/// Every array has room after its end, so that a kernel's last vector load may run past it.
constexpr size_t padding_bytes = 32;

template <class T>
class DeviceArray {
public:
    DeviceArray() = default;

    /// Filled with zeros.
    DeviceArray(const Stream& stream, size_t size)
        : data_{static_cast<T*>(allocate_device(stream, size * sizeof(T) + padding_bytes)),
                FreeDevice{stream.device()}},
          size_{size} {
        stream.zero(data(), bytes() + padding_bytes);
    }

    /// A copy that is complete on return, so that other streams can share it.
    DeviceArray(const Stream& stream, std::span<const T> values) : DeviceArray{stream, values.size()} {
        stream.copy(data(), values.data(), bytes());
        stream.wait();
    }

    T* data() const { return data_.get(); }
    size_t size() const { return size_; }
    size_t bytes() const { return size_ * sizeof(T); }
    std::span<T> span() const { return {data(), size_}; }

private:
    std::unique_ptr<T, FreeDevice> data_;
    size_t size_ = 0;
};

template <class T>
class PinnedArray {
public:
    PinnedArray() = default;
    explicit PinnedArray(size_t size) : data_{static_cast<T*>(allocate_pinned(size * sizeof(T)))}, size_{size} {}

    T* data() const { return data_.get(); }
    size_t size() const { return size_; }
    std::span<T> span() const { return {data(), size_}; }

private:
    std::unique_ptr<T, FreePinned> data_;
    size_t size_ = 0;
};

/// An array with fewer than `needed` elements is made anew with `size`. The old one goes first, to make room.
template <class Array, class... Before>
void make_room(Array& array, size_t needed, size_t size, const Before&... before) {
    if (array.size() >= needed) return;
    array = {};
    array = Array{before..., size};
}

}  // namespace beambroker::gpu
