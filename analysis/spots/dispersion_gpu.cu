#include <array>

#include "analysis/spots/dispersion.hpp"
#include "analysis/spots/strong_pixels.cuh"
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

/// Eight pixels in whole words. Taking them apart would wait for the load, so that is left until they are needed.
template <class Bits>
struct Loaded {
    static constexpr int per_word = 4 / sizeof(Bits);
    uint32_t words[columns_per_lane / per_word];

    __device__ Bits operator[](int i) const {
        return static_cast<Bits>(words[i / per_word] >> 8 * sizeof(Bits) * (i % per_word));
    }
};

/// Eight pixels of row `y` from column `x`, blank outside the image. Rows start at any alignment.
template <class Bits>
__device__ Loaded<Bits> load(const Image& image, int x, int y) {
    const int width = static_cast<int>(image.width);
    const bool row_exists = y >= 0 && y < static_cast<int>(image.height);
    const int index = y * width + x;
    Loaded<Bits> pixels{};
    if (row_exists && x >= 0 && x + columns_per_lane <= width && width % 4 == 0) {
        struct alignas(4 * sizeof(Bits)) Four {
            uint32_t words[sizeof(Bits)];
        };
        const Four first = image.as<Four>()[index / 4];
        const Four second = image.as<Four>()[index / 4 + 1];
#pragma unroll
        for (size_t i = 0; i < sizeof(Bits); ++i) {
            pixels.words[i] = first.words[i];
            pixels.words[i + sizeof(Bits)] = second.words[i];
        }
        return pixels;
    }
#pragma unroll
    for (int i = 0; i < columns_per_lane; ++i) {
        const bool inside = row_exists && x >= 0 && x + i < width;
        const uint32_t bits = inside ? image.as<Bits>()[index + i] : static_cast<Bits>(image.range.blank);
        pixels.words[i / pixels.per_word] |= bits << 8 * sizeof(Bits) * (i % pixels.per_word);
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

__device__ __forceinline__ uint32_t column_at(const uint32_t (&columns)[columns_per_lane], int offset) {
    const uint32_t own = columns[(offset + columns_per_lane) % columns_per_lane];
    if (offset < 0) return __shfl_up_sync(gpu::whole_warp, own, 1);
    return offset < columns_per_lane ? own : __shfl_down_sync(gpu::whole_warp, own, 1);
}

/// A lane's part of a strip.
struct Strip {
    int x;
    int own_columns;  ///< how many from `x` on are this lane's to judge
    int top;
    int bottom;
};

/// Where counts are low, a window's sums fit in one word: from its low end the sum of the values, that of their
/// squares, and the number of other pixels, which are invalid or too large.
namespace low {

constexpr int greatest_half = 3;
constexpr uint32_t largest = 25;
constexpr uint32_t squares_at = 11;
constexpr uint32_t others_at = 26;
constexpr int most_lanes_with_large = 8;

__device__ uint32_t sum_of(uint32_t word) {
    return word & ((1U << squares_at) - 1);
}

__device__ uint32_t squares_of(uint32_t word) {
    return (word & ((1U << others_at) - 1)) >> squares_at;
}

__device__ uint32_t others_in(uint32_t word) {
    return word >> others_at;
}

/// Adds a row to the columns (`Sign` 1), or takes it out (-1). True if it has a valid pixel that is too large.
template <int Sign, class Bits>
__device__ __forceinline__ bool slide(uint32_t (&columns)[columns_per_lane], const Loaded<Bits>& pixels,
                                      const PixelRange& range) {
    uint32_t words[columns_per_lane];
    uint32_t greatest = 0;
#pragma unroll
    for (int i = 0; i < columns_per_lane; ++i) {
        const uint32_t value = pixels[i];
        words[i] = value * ((value << squares_at) + 1);
        greatest = max(greatest, value);
    }
    bool large = false;
    if (greatest > largest) {
#pragma unroll
        for (int i = 0; i < columns_per_lane; ++i) {
            if (pixels[i] <= largest) continue;
            words[i] = 1U << others_at;
            large |= range.contains(pixels[i]);
        }
    }
#pragma unroll
    for (int i = 0; i < columns_per_lane; ++i) columns[i] += static_cast<uint32_t>(Sign) * words[i];
    return large;
}

/// Walks down the strip for as long as large pixels are few, and gives the first row that it has not judged.
template <class Bits, int Half>
__device__ int walk(const Job& job, const Strip strip, Candidates& candidates) {
    constexpr uint32_t area = (2 * Half + 1) * (2 * Half + 1);
    const Dispersion& test = job.test;
    const Image& image = test.image();
    if (image.range.low > 0 || image.range.high < largest) return strip.top;

    const uint32_t factor = test.least_factor(area);
    uint32_t columns[columns_per_lane] = {};
    int large_until = strip.top - 1;  // the last row whose windows hold a large pixel of this lane's
    Loaded<Bits> next = load<Bits>(image, strip.x, strip.top - Half);
#pragma unroll 1
    for (int y = strip.top - 2 * Half; y < strip.bottom; ++y) {
        if (slide<1>(columns, next, image.range)) large_until = y + 2 * Half;
        next = load<Bits>(image, strip.x, y + Half + 1);  // any earlier, the line above would wait for it too
        if (y < strip.top) continue;
        const Loaded<Bits> leaving = load<Bits>(image, strip.x, y - Half);

        uint32_t row[columns_per_lane + 2 * Half];
#pragma unroll
        for (int i = 0; i < columns_per_lane + 2 * Half; ++i) row[i] = column_at(columns, i - Half);
        uint32_t windows[columns_per_lane] = {};
#pragma unroll
        for (int i = 0; i <= 2 * Half; ++i) windows[0] += row[i];
#pragma unroll
        for (int i = 1; i < columns_per_lane; ++i) windows[i] = windows[i - 1] + row[i + 2 * Half] - row[i - 1];

        // The first screen takes every window to be full.
        int excess = 0;
        uint32_t any = 0;
#pragma unroll
        for (int i = 0; i < columns_per_lane; ++i) {
            const uint32_t x = sum_of(windows[i]);
            excess = max(excess, static_cast<int>(area * (windows[i] >> squares_at) - x * (x + factor)));
            any |= windows[i];
        }
        if (__any_sync(gpu::whole_warp, strip.own_columns > 0 && (excess > 0 || others_in(any) != 0))) {
            const unsigned with_large = __ballot_sync(gpu::whole_warp, y <= large_until);
            if (__popc(with_large) > most_lanes_with_large) return y;
            const bool near_large = ((with_large | with_large << 1 | with_large >> 1) >> threadIdx.x & 1) != 0;
            uint32_t passed = 0;
#pragma unroll
            for (int i = 0; i < columns_per_lane; ++i) {
                const uint32_t m = area - others_in(windows[i]);
                const uint32_t x = sum_of(windows[i]);
                const bool unknown = near_large && m != area;
                if (unknown || m * squares_of(windows[i]) > x * (x + test.least_factor(m))) passed |= 1U << i;
            }
            passed &= (1U << std::clamp(strip.own_columns, 0, int{columns_per_lane})) - 1;
            if (__any_sync(gpu::whole_warp, passed != 0)) {
#pragma unroll
                for (int i = 0; i < columns_per_lane; ++i) {
                    const uint32_t m = area - others_in(windows[i]);
                    const WindowSums sums = near_large && m != area
                                                ? test.unknown_sums()
                                                : test.sums_of(m, sum_of(windows[i]), squares_of(windows[i]));
                    candidates.add_if((passed >> i & 1) != 0, sums, strip.x + i, y);
                }
                candidates.confirm<Bits>(job, gpu::warp_size);
            }
        }
        slide<-1>(columns, leaving, image.range);
    }
    return strip.bottom;
}

}  // namespace low

/// Walks down the strip whatever its values are.
template <class Bits, int Half>
__device__ void walk(const Job& job, const Strip strip, Candidates& candidates) {
    const Dispersion& test = job.test;
    const Image& image = test.image();
    const auto [x, own_columns, top, bottom] = strip;
    WindowSums columns[columns_per_lane] = {};
    Loaded<Bits> next = load<Bits>(image, x, top - Half);
#pragma unroll 1
    for (int y = top - 2 * Half; y < bottom; ++y) {
#pragma unroll
        for (int i = 0; i < columns_per_lane; ++i) columns[i] = columns[i] + test.sums_of(next[i]);
        next = load<Bits>(image, x, y + Half + 1);
        if (y < top) continue;
        const Loaded<Bits> leaving = load<Bits>(image, x, y - Half);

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
        for (int i = 0; i < columns_per_lane; ++i) columns[i] = columns[i] - test.sums_of(leaving[i]);
        candidates.confirm<Bits>(job, gpu::warp_size);
    }
}

/// A warp owns a strip of the image and walks down it. A lane keeps the sums of eight columns over the window's
/// rows, and gets the columns beside them from its neighbours; the first and last lanes are there only for that.
template <class Bits, int Half>
__global__ void __launch_bounds__(gpu::warp_size* warps_per_block) dispersion_kernel(const __grid_constant__ Job job) {
    static_assert(Half < columns_per_lane);
    const Image& image = job.test.image();
    const int lane = static_cast<int>(threadIdx.x);
    const int x = static_cast<int>(blockIdx.x) * strip_columns + (lane - 1) * columns_per_lane;
    const int top = static_cast<int>(blockIdx.y * warps_per_block + threadIdx.y) * job.strip_rows;
    const bool in_strip = lane > 0 && lane < static_cast<int>(gpu::warp_size) - 1;
    Strip strip{x, in_strip ? static_cast<int>(image.width) - x : 0, top,
                min(top + job.strip_rows, static_cast<int>(image.height))};
    if (strip.top >= strip.bottom) return;

    __shared__ Candidates::Entry queues[warps_per_block][Candidates::capacity];
    Candidates candidates{queues[threadIdx.y]};
    if constexpr (Half <= low::greatest_half) strip.top = low::walk<Bits, Half>(job, strip, candidates);
    if (strip.top < strip.bottom) walk<Bits, Half>(job, strip, candidates);
    candidates.confirm<Bits>(job, 1);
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
    const unsigned strips_down = gpu::divide_up(40 * stream.multiprocessors(), strips_across);
    const unsigned strip_rows = std::clamp(gpu::divide_up(image.height, strips_down), 8U, 64U);

    const Job job{{settings, image}, strong, static_cast<int>(strip_rows)};
    const dim3 blocks{strips_across, gpu::divide_up(image.height, strip_rows * warps_per_block)};
    auto* kernel = with_pixel_bits(image.type, [&]<class Bits>(Bits) { return kernel_for<Bits>(settings.window_px); });
    kernel<<<blocks, dim3{gpu::warp_size, warps_per_block}, 0, stream.get()>>>(job);
    gpu::check_launch("the dispersion kernel");
}

}  // namespace beambroker
