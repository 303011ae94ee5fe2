#pragma once

#include <span>

#include "core/bytes.hpp"
#include "gpu/fallback.hpp"

/// What the benchmark and the analysis process need of CUDA without its headers. Only a build with CUDA defines it.
namespace beambroker::gpu {

SharedBytes pinned_copy(ByteSpan bytes);

/// Pins memory for all cards, until what it gives is gone.
std::shared_ptr<void> pin(std::span<uint8_t> memory);

/// How many of these chunks, which take turns, reach the device in a second when nothing is done with them.
double uploads_per_second(std::span<const ByteSpan> chunks, size_t streams, double seconds, Fallbacks& fallbacks);

/// Of the thread's device, and by all processes. Both are 0 if it does not say.
struct DeviceMemory {
    size_t used_bytes = 0;
    size_t free_bytes = 0;
};
DeviceMemory device_memory();

}  // namespace beambroker::gpu
