#include <array>

#include "gpu/handover.hpp"
#include "gpu/kernel.cuh"

namespace beambroker::gpu {
namespace {

constexpr unsigned handover_threads = 256;
using Parts = std::array<Handover::Part, 8>;

/// A row of blocks owns a part.
__global__ void __launch_bounds__(handover_threads)
    handover_kernel(const __grid_constant__ Parts parts, uint64_t* mark) {
    note_time(mark);
    __syncthreads();
    const Handover::Part& part = parts[blockIdx.y];
    for (size_t i = thread_in_grid(); i < part.words; i += threads_in_grid()) {
        if (part.host != nullptr) part.host[i] = part.device[i];
        if (part.clears) part.device[i] = 0;
    }
}

__global__ void mark_kernel(uint64_t* mark) {
    note_time(mark);
}

}  // namespace

void Handover::queue(const Stream& stream) const {
    for (std::span<const Part> rest = parts_; !rest.empty();) {
        Parts parts{};
        const std::span<const Part> now = rest.first(std::min(rest.size(), parts.size()));
        rest = rest.subspan(now.size());
        std::ranges::copy(now, parts.begin());
        const size_t longest = std::ranges::max(now, {}, &Part::words).words;
        const dim3 blocks{std::clamp(divide_up(longest, 4 * handover_threads), 1U, 32U),
                          static_cast<unsigned>(now.size())};
        uint64_t* const mark = stream.take_mark();
        handover_kernel<<<blocks, handover_threads, 0, stream.get()>>>(parts, mark);
        check_launch("the kernel that hands over the sums");
    }
}

void Stream::queue_mark() const {
    mark_kernel<<<1, 1, 0, stream_>>>(take_mark());
    check_launch("the kernel that notes the time");
}

}  // namespace beambroker::gpu
