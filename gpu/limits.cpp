#include "gpu/limits.hpp"

#include <algorithm>
#include <deque>

#include "core/time.hpp"
#include "gpu/memory.hpp"

namespace beambroker::gpu {

SharedBytes pinned_copy(ByteSpan bytes) {
    const auto copy = std::make_shared<const PinnedArray<uint8_t>>(bytes.size() + padding_bytes);
    std::ranges::copy(bytes, copy->data());
    return {copy->span().first(bytes.size()), copy};
}

std::shared_ptr<void> pin(std::span<uint8_t> memory) {
    check(cudaHostRegister(memory.data(), memory.size(), cudaHostRegisterPortable | cudaHostRegisterMapped),
          "pinning shared memory");
    return {memory.data(), [](void* pinned) {
                if (cudaHostUnregister(pinned) != cudaSuccess) discharge_error();
            }};
}

double uploads_per_second(std::span<const ByteSpan> chunks, size_t streams, double seconds, Fallbacks& fallbacks) {
    if (streams == 0 || chunks.empty()) return 0;
    const size_t largest = std::ranges::max(chunks, {}, &ByteSpan::size).size();
    std::deque<Stream> queues;
    std::vector<DeviceArray<uint8_t>> targets;
    targets.reserve(streams);
    for (size_t i = 0; i < streams; ++i) targets.emplace_back(queues.emplace_back(fallbacks), largest);
    for (const Stream& queue : queues) queue.wait();

    constexpr size_t copies_at_once = 4;
    size_t uploads = 0;
    const auto began = Clock::now();
    for (size_t turn = 0; turn == 0 || seconds_since(began) < seconds; ++turn) {
        const Stream& queue = queues[turn % streams];
        queue.wait();
        for (size_t i = 0; i < copies_at_once; ++i) {
            const ByteSpan chunk = chunks[uploads++ % chunks.size()];
            queue.copy(targets[turn % streams].data(), chunk.data(), chunk.size());
        }
    }
    for (const Stream& queue : queues) queue.wait();
    return static_cast<double>(uploads) / seconds_since(began);
}

DeviceMemory device_memory() {
    size_t free = 0;
    size_t total = 0;
    if (cudaMemGetInfo(&free, &total) == cudaSuccess) return {total - free, free};
    discharge_error();
    return {};
}

}  // namespace beambroker::gpu
