#pragma once

#include <cstdint>
#include <memory>
#include <new>

#include <sys/mman.h>

namespace beambroker {

/// Memory that is used again and again, and walked through widely. That is quicker in huge pages, where the system
/// grants them.
class HugePages {
public:
    uint8_t* room_for(size_t bytes) {
        constexpr size_t huge_page = size_t{2} << 20;
        if (memory_ && bytes == bytes_) return memory_.get();
        memory_.reset();
        const std::align_val_t alignment{bytes < huge_page ? 64 : huge_page};
        auto* memory = static_cast<uint8_t*>(operator new(bytes, alignment));
        memory_ = {memory, [alignment](uint8_t* unused) { operator delete(unused, alignment); }};
        bytes_ = bytes;
        if (bytes >= huge_page) madvise(memory, bytes, MADV_HUGEPAGE);
        return memory_.get();
    }

private:
    std::shared_ptr<uint8_t> memory_;
    size_t bytes_ = 0;
};

}  // namespace beambroker
