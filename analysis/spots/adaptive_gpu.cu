#include "analysis/spots/ring_test.hpp"
#include "analysis/spots/strong_pixels.cuh"
#include "gpu/kernel.cuh"

namespace beambroker {
namespace {

constexpr unsigned threads = 256;

/// A thread takes eight neighbouring pixels at a time, and reads their cells only if one of them may be strong.
template <class Bits>
__global__ void __launch_bounds__(threads)
    adaptive_kernel(const Image image, const RingThresholds thresholds, const StrongPixels strong, uint64_t* mark) {
    gpu::note_time(mark);
    const RingTest test{image.range, thresholds};
    for (uint32_t group = gpu::thread_in_grid(); 8 * group < image.pixel_count(); group += gpu::threads_in_grid()) {
        const gpu::Eight<Bits> pixels = image.as<gpu::Eight<Bits>>()[group];
        uint32_t passed = 0;
#pragma unroll
        for (uint32_t i = 0; i < 8; ++i) passed |= static_cast<uint32_t>(test.may_be_strong(pixels.at[i])) << i;
        if (passed == 0) continue;

        const gpu::Eight<uint16_t> cells = reinterpret_cast<const gpu::Eight<uint16_t>*>(thresholds.cell)[group];
#pragma unroll
        for (uint32_t i = 0; i < 8; ++i) {
            if ((passed >> i & 1) != 0 && !test.is_strong(pixels.at[i], cells.at[i])) passed ^= 1U << i;
        }
        for (; passed != 0; passed &= passed - 1) {
            const uint32_t pixel = 8 * group + __ffs(passed) - 1;
            strong.add<Bits>(image, pixel % image.width, pixel / image.width);
        }
    }
}

}  // namespace

void find_above_rings(const gpu::Stream& stream, const Image& image, const RingThresholds& thresholds,
                      const StrongPixels& strong) {
    auto* kernel = with_pixel_bits(image.type, []<class Bits>(Bits) { return adaptive_kernel<Bits>; });
    const unsigned blocks = gpu::blocks_for(stream, image.pixel_count() / 8, threads, 8);
    uint64_t* const mark = stream.take_mark();
    kernel<<<blocks, threads, 0, stream.get()>>>(image, thresholds, strong, mark);
    gpu::check_launch("the adaptive threshold kernel");
}

}  // namespace beambroker
