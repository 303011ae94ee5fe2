#include "input/stream/message_memory.hpp"

#include <algorithm>

#include <malloc.h>

namespace beambroker {
namespace {

/// glibc builds a thread's arena of such heaps, and serves nothing larger than half of one from them.
constexpr int heap_bytes = 64 << 20;
constexpr size_t most_spare_bytes = 300'000'000;
/// The files that are being written make the memory in use rise and fall by up to this, several times a second.
constexpr size_t usual_swing_bytes = 900'000'000;
constexpr std::chrono::seconds kept_for{2};

}  // namespace

MessageMemory::MessageMemory() {
    mallopt(M_MMAP_THRESHOLD, heap_bytes / 2);
    mallopt(M_TRIM_THRESHOLD, heap_bytes);
    mallopt(M_TOP_PAD, heap_bytes);  // with less, a heap is unmapped whenever it is empty
}

void MessageMemory::give_back_spare(size_t bytes_in_use) {
    most_in_use_ = std::max(most_in_use_, bytes_in_use);
    if (most_in_use_ - bytes_in_use < most_spare_bytes) {
        last_needed_ = Clock::now();
        return;
    }
    if (most_in_use_ < usual_swing_bytes && Clock::now() - last_needed_ < kept_for) return;
    malloc_trim(0);
    most_in_use_ = bytes_in_use;
}

}  // namespace beambroker
