#include <array>

#include "analysis/spots/dispersion.hpp"
#include "analysis/spots/strong_pixels.cuh"
#include "gpu/check.hpp"
#include "gpu/kernel.cuh"

namespace beambroker {
namespace {

constexpr int columns_per_lane = 8;
constexpr int strip_columns = (gpu::warp_size - 2) * columns_per_lane;
constexpr int warps_per_block = 4;

struct Job {
    Dispersion test;
    StrongPixels strong;
    int strip_rows;
};

/// Eight pixels of row `y` from column `x`, blank outside the image. Rows start at any alignment.
template <class Bits>
__device__ gpu::Eight<Bits> load(const Image& image, int x, int y) {
    const int width = static_cast<int>(image.width);
    const bool row_exists = y >= 0 && y < static_cast<int>(image.height);
    const int index = y * width + x;
    gpu::Eight<Bits> pixels;
    if (row_exists && x >= 0 && x + columns_per_lane <= width && width % 4 == 0) {
        struct alignas(4 * sizeof(Bits)) Four {
            Bits at[4];
        };
        const Four first = image.as<Four>()[index / 4];
        const Four second = image.as<Four>()[index / 4 + 1];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            pixels.at[i] = first.at[i];
            pixels.at[i + 4] = second.at[i];
        }
        return pixels;
    }
#pragma unroll
    for (int i = 0; i < columns_per_lane; ++i) {
        const bool inside = row_exists && x >= 0 && x + i < width;
        pixels.at[i] = inside ? image.as<Bits>()[index + i] : static_cast<Bits>(image.range.blank);
    }
    return pixels;
}

/// The pixels that passed a warp's screening. Confirming one is slow and they come in clusters, so the warp collects
/// them until every lane has one. All lanes call each function together.
class Candidates {
public:
    struct Entry {
        WindowSums window;
        uint16_t x;
        uint16_t y;
    };
    static constexpr int capacity = gpu::warp_size + strip_columns;

    __device__ explicit Candidates(Entry* shared) : entries_{shared} {}

    __device__ void add_if(bool passed, WindowSums window, int x, int y) {
        const unsigned lanes = __ballot_sync(gpu::whole_warp, passed);
        if (lanes == 0) return;
        const unsigned before = __popc(lanes & ((1U << threadIdx.x) - 1));
        if (passed) entries_[count_ + before] = {window, static_cast<uint16_t>(x), static_cast<uint16_t>(y)};
        count_ += __popc(lanes);
    }

    /// Leaves fewer than `batch` waiting.
    template <class Bits>
    __device__ void confirm(const Job& job, unsigned batch) {
        const Image& image = job.test.image();
        while (count_ >= batch) {
            __syncwarp();
            const unsigned taken = min(count_, gpu::warp_size);
            count_ -= taken;
            if (threadIdx.x < taken) {
                const auto [window, x, y] = entries_[count_ + threadIdx.x];
                if (job.test.is_strong<Bits>(window, x, y)) job.strong.add<Bits>(image, x, y);
            }
            __syncwarp();
        }
    }

private:
    Entry* entries_;
    unsigned count_ = 0;
};

/// The sums of the column `offset` places from this lane's first, which may be a neighbouring lane's.
__device__ __forceinline__ WindowSums column_at(const WindowSums (&columns)[columns_per_lane], int offset) {
    const WindowSums own = columns[(offset + columns_per_lane) % columns_per_lane];
    if (offset < 0)
        return {__shfl_up_sync(gpu::whole_warp, own.packed, 1), __shfl_up_sync(gpu::whole_warp, own.squares, 1)};
    if (offset < columns_per_lane) return own;
    return {__shfl_down_sync(gpu::whole_warp, own.packed, 1), __shfl_down_sync(gpu::whole_warp, own.squares, 1)};
}

/// A warp owns a strip of the image and walks down it. A lane keeps the sums of eight columns over the window's
/// rows, and gets the columns beside them from its neighbours; the first and last lanes are there only for that.
template <class Bits, int Half>
__global__ void __launch_bounds__(gpu::warp_size* warps_per_block) dispersion_kernel(const __grid_constant__ Job job) {
    static_assert(Half < columns_per_lane);
    const Dispersion& test = job.test;
    const Image& image = test.image();
    const int lane = static_cast<int>(threadIdx.x);
    const int x = static_cast<int>(blockIdx.x) * strip_columns + (lane - 1) * columns_per_lane;
    const int top = static_cast<int>(blockIdx.y * warps_per_block + threadIdx.y) * job.strip_rows;
    const int bottom = min(top + job.strip_rows, static_cast<int>(image.height));
    const bool in_strip = lane > 0 && lane < static_cast<int>(gpu::warp_size) - 1;
    const int own_columns = in_strip ? static_cast<int>(image.width) - x : 0;
    if (top >= bottom) return;

    __shared__ Candidates::Entry queues[warps_per_block][Candidates::capacity];
    Candidates candidates{queues[threadIdx.y]};
    WindowSums columns[columns_per_lane] = {};
    gpu::Eight<Bits> next = load<Bits>(image, x, top - Half);
#pragma unroll 1
    for (int y = top - 2 * Half; y < bottom; ++y) {
        const gpu::Eight<Bits> entering = next;
        next = load<Bits>(image, x, y + Half + 1);
#pragma unroll
        for (int i = 0; i < columns_per_lane; ++i) columns[i] = columns[i] + test.sums_of(entering.at[i]);
        if (y < top) continue;
        const gpu::Eight<Bits> leaving = load<Bits>(image, x, y - Half);

        WindowSums row[columns_per_lane + 2 * Half];
#pragma unroll
        for (int i = 0; i < columns_per_lane + 2 * Half; ++i) row[i] = column_at(columns, i - Half);
        WindowSums window{};
#pragma unroll
        for (int i = 0; i < 2 * Half; ++i) window = window + row[i];
#pragma unroll
        for (int i = 0; i < columns_per_lane; ++i) {
            window = window + row[i + 2 * Half];
            candidates.add_if(test.may_be_strong(window) && i < own_columns, window, x + i, y);
            window = window - row[i];
        }
#pragma unroll
        for (int i = 0; i < columns_per_lane; ++i) columns[i] = columns[i] - test.sums_of(leaving.at[i]);
        candidates.confirm<Bits>(job, y + 1 == bottom ? 1 : gpu::warp_size);
    }
}

template <class Bits>
auto* kernel_for(int window_px) {
    constexpr std::array kernels{dispersion_kernel<Bits, 1>, dispersion_kernel<Bits, 2>, dispersion_kernel<Bits, 3>,
                                 dispersion_kernel<Bits, 4>, dispersion_kernel<Bits, 5>, dispersion_kernel<Bits, 6>,
                                 dispersion_kernel<Bits, 7>};
    return kernels.at(window_px / 2 - 1);
}

}  // namespace

void find_by_dispersion(const gpu::Stream& stream, const SpotSettings& settings, const Image& image,
                        const StrongPixels& strong) {
    // Tall strips waste less on the rows that they share, but there must be enough of them to fill the device.
    const unsigned strips_across = gpu::divide_up(image.width, strip_columns);
    const unsigned strips_down = gpu::divide_up(20 * stream.multiprocessors(), strips_across);
    const unsigned strip_rows = std::clamp(gpu::divide_up(image.height, strips_down), 8U, 64U);

    const Job job{{settings, image}, strong, static_cast<int>(strip_rows)};
    const dim3 blocks{strips_across, gpu::divide_up(image.height, strip_rows * warps_per_block)};
    auto* kernel = with_pixel_bits(image.type, [&]<class Bits>(Bits) { return kernel_for<Bits>(settings.window_px); });
    kernel<<<blocks, dim3{gpu::warp_size, warps_per_block}, 0, stream.get()>>>(job);
    gpu::check_launch("the dispersion kernel");
}

}  // namespace beambroker
