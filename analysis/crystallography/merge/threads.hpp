#pragma once

#include <algorithm>
#include <atomic>
#include <functional>

#include "core/error.hpp"
#include "core/parallel.hpp"

namespace beambroker::merging {

/// Shares work out. No result depends on how many there are.
struct Threads {
    size_t count = 1;
    std::function<bool()> given_up;  ///< or empty

    /// Calls `work(first, end)` for blocks of up to `block` of the numbers below `size`. Throws once it is given up.
    void for_blocks(size_t size, size_t block, const std::function<void(size_t, size_t)>& work) const {
        std::atomic<size_t> next = 0;
        const auto take_blocks = [&](size_t /*thread*/) {
            for (size_t first = next.fetch_add(block); first < size; first = next.fetch_add(block)) {
                if (given_up && given_up()) fail("the merging was cut short");
                work(first, std::min(first + block, size));
            }
        };
        const size_t used = std::min(count, (size + block - 1) / block);
        used > 1 ? in_parallel(used, take_blocks) : take_blocks(0);
    }
};

}  // namespace beambroker::merging
