#include <array>

#include "analysis/spots/dispersion.hpp"
#include "analysis/spots/strong_pixels.cuh"
#include "gpu/kernel.cuh"

namespace beambroker {
namespace {

constexpr int columns_per_lane = 8;
constexpr int strip_columns = (gpu::warp_size - 2) * columns_per_lane;
constexpr int warps_per_block = 4;

/// Whole numbers for the two halves of the test, with the window's area for m. They err only towards yes, also for
/// a window whose invalid pixels count as zeros.
struct Screen {
    uint32_t half_factor;  ///< area·y − x² must be above x times twice this
    uint32_t rise;         ///< (area·p − x)² must be above x times this

    static Screen of(const SpotSettings& settings) {
        constexpr double safe = 1 - 1e-9;
        const int area = settings.window_px * settings.window_px;
        double least = 4000.0 / area;
        for (int m = 2; m <= area; ++m)
            least = std::min(least, settings.gain * (m - 1 + settings.sigma_background * std::sqrt(2.0 * (m - 1))) / m);
        const double rise = settings.sigma_strong * settings.sigma_strong * settings.gain * area;
        return {static_cast<uint32_t>(safe * least * area / 2), static_cast<uint32_t>(safe * std::min(rise, 1e6))};
    }
};

struct Job {
    Dispersion test;
    Screen screen;
    StrongPixels strong;
    int strip_rows;
    uint64_t* mark;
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

/// The eight pixels from `first` on, which may run into the next row or the image's padding.
template <class Bits>
__device__ Loaded<Bits> load_at(const Bits* first, bool is_aligned) {
    Loaded<Bits> pixels{};
    if (is_aligned) {
        struct alignas(4 * sizeof(Bits)) Four {
            uint32_t words[sizeof(Bits)];
        };
        const Four fours[]{reinterpret_cast<const Four*>(first)[0], reinterpret_cast<const Four*>(first)[1]};
        memcpy(pixels.words, fours, sizeof fours);
        return pixels;
    }
#pragma unroll
    for (int i = 0; i < columns_per_lane; ++i)
        pixels.words[i / pixels.per_word] |= uint32_t{first[i]} << 8 * sizeof(Bits) * (i % pixels.per_word);
    return pixels;
}

/// Eight pixels of row `y` from column `x`, blank outside the image. Rows start at any alignment.
template <class Bits>
__device__ Loaded<Bits> load(const Image& image, int x, int y) {
    const int width = static_cast<int>(image.width);
    const bool row_exists = y >= 0 && y < static_cast<int>(image.height);
    const int index = y * width + x;
    if (row_exists && x >= 0 && x + columns_per_lane <= width) return load_at(image.as<Bits>() + index, width % 4 == 0);
    Loaded<Bits> pixels{};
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
    template <class Bits, int Half>
    __device__ void confirm(const Job& job, unsigned batch) {
        const Image& image = job.test.image();
        while (count_ >= batch) {
            __syncwarp();
            const unsigned taken = min(count_, gpu::warp_size);
            count_ -= taken;
            if (threadIdx.x < taken) {
                const auto [window, x, y] = entries_[count_ + threadIdx.x];
                if (job.test.is_strong<Bits, Half>(window, x, y)) job.strong.add<Bits>(image, x, y);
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

/// Where counts are low, a pixel fits in a byte, and a window's sums in a word: the sum of the values in its low half,
/// and that of their squares in its high half. An invalid pixel counts as 0, and a larger one as `largest`.
namespace low {

constexpr int greatest_half = 3;
constexpr uint32_t largest = 31;
constexpr int most_lanes_with_large = 8;
constexpr int kept_rows = 8;

/// A lane's pixels of one row.
struct alignas(8) Row {
    uint32_t words[2];

    __device__ uint32_t operator[](int i) const { return __byte_perm(words[i / 4], 0, 0x4440 + i % 4); }
};

template <class Bits>
__device__ bool are_small(const Loaded<Bits>& pixels) {
    uint32_t any = 0;
#pragma unroll
    for (const uint32_t word : pixels.words) any |= word;
    return (any & ~(0xFFFFFFFF / static_cast<Bits>(-1) * largest)) == 0;
}

/// For pixels that are small.
template <class Bits>
__device__ Row low_bytes(const Loaded<Bits>& pixels) {
    Row row;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
        const uint32_t* const four = pixels.words + i * sizeof(Bits);
        if constexpr (sizeof(Bits) == 1) row.words[i] = four[0];
        if constexpr (sizeof(Bits) == 2) row.words[i] = __byte_perm(four[0], four[1], 0x6420);
        if constexpr (sizeof(Bits) == 4) row.words[i] = four[0] + (four[1] << 8) + (four[2] << 16) + (four[3] << 24);
    }
    return row;
}

/// For any pixels. It sets `has_large` if a valid one is not small.
template <class Bits>
__device__ Row clamped(const Loaded<Bits>& pixels, const PixelRange& range, bool& has_large) {
    Row row{};
    uint32_t any = 0;
#pragma unroll
    for (int i = 0; i < columns_per_lane; ++i) {
        const uint32_t bits = range.contains(pixels[i]) ? pixels[i] : 0;
        any |= bits;
        row.words[i / 4] += min(bits, largest) << 8 * (i % 4);
    }
    has_large = any > largest;
    return row;
}

/// With a for the pixel that enters and b for the one that leaves, a column gains (a − b)·(1 + 2¹⁶·(a + b)).
__device__ __forceinline__ void slide(uint32_t (&columns)[columns_per_lane], const Row& entering, const Row& leaving) {
    constexpr uint32_t signs = 0x80808080;
#pragma unroll
    for (int word = 0; word < 2; ++word) {
        const uint32_t sums = entering.words[word] + leaving.words[word];
        const auto differences = static_cast<int>((entering.words[word] + signs - leaving.words[word]) ^ signs);
#pragma unroll
        for (int i = 0; i < 4; ++i)
            columns[4 * word + i] += __dp4a(differences, 1 << 8 * i, 0) * __byte_perm(sums, 1, 0x5054 + (i << 8));
    }
}

/// The high half of `pair` times the second byte of `factors`, with its sign, plus `rest`.
__device__ __forceinline__ int high_half_times(uint32_t pair, int factors, int rest) {
    int result;
    asm("dp2a.lo.u32.s32 %0, %1, %2, %3;" : "=r"(result) : "r"(pair), "r"(factors), "r"(rest));
    return result;
}

/// Walks down the strip for as long as large pixels are few, and gives the first row that it has not judged. `kept` is
/// this lane's first of `kept_rows`, which are a warp's width apart.
template <class Bits, int Half, bool IsAligned>
__device__ int walk(const Job& job, const Strip strip, Row* kept, Candidates& candidates) {
    constexpr int side = 2 * Half + 1;
    constexpr int area = side * side;
    const Image& image = job.test.image();
    if (image.range.low > 0 || image.range.high < largest) return strip.top;

    const int width = static_cast<int>(image.width);
    const int inside = strip.x < 0 ? 0 : std::clamp(width - strip.x, 0, int{columns_per_lane});
    const uint64_t inside_bytes = inside == columns_per_lane ? ~uint64_t{0} : (uint64_t{1} << 8 * inside) - 1;
    const uint32_t own = (1U << std::clamp(strip.own_columns, 0, int{columns_per_lane})) - 1;
    const Bits* const column = image.as<Bits>() + (inside > 0 ? strip.x : 0);
    const auto load_row = [&](int y) {
        return static_cast<uint32_t>(y) < image.height ? load_at(column + y * width, IsAligned) : Loaded<Bits>{};
    };
    const auto kept_row = [&](int y) -> Row& { return kept[(y & (kept_rows - 1)) * gpu::warp_size]; };
#pragma unroll
    for (int y = 0; y < kept_rows; ++y) kept_row(y) = {};

    const auto lift = static_cast<int>(job.screen.half_factor);
    uint32_t columns[columns_per_lane] = {};
    // The last rows whose windows hold a large pixel: of this lane's, and of its or a neighbour's.
    int large_until = strip.top - 1;
    int near_large_until = large_until;
    Loaded<Bits> next = load_row(strip.top - Half);
#pragma unroll 1
    for (int y = strip.top - 2 * Half; y < strip.bottom; ++y) {
        Row entering = low_bytes(next);
        if (__any_sync(gpu::whole_warp, !are_small(next))) {
            bool has_large = false;
            entering = clamped(next, image.range, has_large);
            const unsigned lanes = __ballot_sync(gpu::whole_warp, has_large && inside > 0);
            if (lanes != 0) {
                if ((lanes >> threadIdx.x & 1) != 0) large_until = y + 2 * Half;
                if (((lanes | lanes << 1 | lanes >> 1) >> threadIdx.x & 1) != 0) near_large_until = y + 2 * Half;
                const unsigned with_large = __ballot_sync(gpu::whole_warp, max(y, strip.top) <= large_until);
                if (__popc(with_large) > most_lanes_with_large) return max(y, strip.top);
            }
        }
        entering.words[0] &= static_cast<uint32_t>(inside_bytes);
        entering.words[1] &= static_cast<uint32_t>(inside_bytes >> 32);
        next = load_row(y + Half + 1);  // any earlier, the lines above would wait for it too
        slide(columns, entering, kept_row(y - side));
        kept_row(y) = entering;
        if (y < strip.top) continue;

        uint32_t row[columns_per_lane + 2 * Half];
#pragma unroll
        for (int i = 0; i < columns_per_lane + 2 * Half; ++i) row[i] = column_at(columns, i - Half);
        // With x lifted by half the factor, a window passes if (x + lift)² − lift² − area·y is negative.
        uint32_t windows[columns_per_lane] = {static_cast<uint32_t>(lift)};
#pragma unroll
        for (int i = 0; i < side; ++i) windows[0] += row[i];
#pragma unroll
        for (int i = 1; i < columns_per_lane; ++i) windows[i] = windows[i - 1] + row[i + 2 * Half] - row[i - 1];
        int margins[columns_per_lane];
        int any = y <= near_large_until ? -1 : 0;
#pragma unroll
        for (int i = 0; i < columns_per_lane; ++i) {
            const auto lifted = static_cast<int>(windows[i] & 0xFFFF);
            any |= margins[i] = lifted * lifted + high_half_times(windows[i], -area * 256, -lift * lift);
        }
        if (!__any_sync(gpu::whole_warp, any < 0 && own != 0)) continue;

        const bool near_large = y <= near_large_until;
        const bool may_be_negative = near_large && image.range.low < 0;
        const Row middle = kept_row(y - Half);
        uint32_t passed = 0;
#pragma unroll
        for (int i = 0; i < columns_per_lane; ++i) {
            const int x = may_be_negative ? 0 : static_cast<int>(windows[i] & 0xFFFF) - lift;
            const int excess = area * static_cast<int>(middle[i]) - x;
            const bool rises = excess * abs(excess) > x * static_cast<int>(job.screen.rise) || middle[i] == largest;
            if (rises && (near_large || margins[i] < 0)) passed |= 1U << i;
        }
        for (passed &= own; __any_sync(gpu::whole_warp, passed != 0); passed &= passed - 1)
            candidates.add_if(passed != 0, job.test.unknown_sums(), strip.x + __ffs(static_cast<int>(passed)) - 1, y);
        candidates.confirm<Bits, Half>(job, gpu::warp_size);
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
        candidates.confirm<Bits, Half>(job, gpu::warp_size);
    }
}

/// A warp owns a strip of the image and walks down it. A lane keeps the sums of eight columns over the window's
/// rows, and gets the columns beside them from its neighbours; the first and last lanes are there only for that.
template <class Bits, int Half>
__global__ void __launch_bounds__(gpu::warp_size* warps_per_block) dispersion_kernel(const __grid_constant__ Job job) {
    static_assert(Half < columns_per_lane);
    gpu::note_time(job.mark);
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
    if constexpr (Half <= low::greatest_half) {
        __shared__ low::Row kept[warps_per_block][low::kept_rows * gpu::warp_size];
        low::Row* const own = kept[threadIdx.y] + lane;
        strip.top = image.width % 4 == 0 ? low::walk<Bits, Half, true>(job, strip, own, candidates)
                                         : low::walk<Bits, Half, false>(job, strip, own, candidates);
    }
    if (strip.top < strip.bottom) walk<Bits, Half>(job, strip, candidates);
    candidates.confirm<Bits, Half>(job, 1);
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
    const unsigned strips_down = gpu::divide_up(24 * stream.multiprocessors(), strips_across);
    const unsigned strip_rows = std::clamp(gpu::divide_up(image.height, strips_down), 8U, 64U);

    const Job job{{settings, image}, Screen::of(settings), strong, static_cast<int>(strip_rows), stream.take_mark()};
    const dim3 blocks{strips_across, gpu::divide_up(image.height, strip_rows * warps_per_block)};
    auto* kernel = with_pixel_bits(image.type, [&]<class Bits>(Bits) { return kernel_for<Bits>(settings.window_px); });
    kernel<<<blocks, dim3{gpu::warp_size, warps_per_block}, 0, stream.get()>>>(job);
    gpu::check_launch("the dispersion kernel");
}

}  // namespace beambroker
