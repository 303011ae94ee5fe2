#include "analysis/roi/roi.hpp"
#include "core/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analysis/roi/roi_simd.cpp"
#include <hwy/foreach_target.h>

#include "analysis/pixel_lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace beambroker::HWY_NAMESPACE {
namespace {

// Within these limits, no sum overflows a lane of 32 bits.
constexpr uint32_t most_vectors = 64;
constexpr int64_t largest_value = 8191;

constexpr size_t runs_ahead = 3;  // are prefetched

/// Adds a run of whole vectors, unless it has a value that is too large.
template <class Bits>
bool add_vectors(const Image& image, const Run run, RoiSums& sums) {
    const PixelRange range = image.range;
    const Bits* pixels = image.as<Bits>() + size_t{run.y} * image.width + run.x;
    const Words valid_values = values_between(words, range.low, range.high);
    const Words no_data = hn::Set(words, static_cast<Bits>(range.no_data - range.low));
    const Words low = hn::Set(words, static_cast<uint32_t>(range.low));

    Words sum = hn::Zero(words);
    Words sum_of_sums = sum;  // counts each value once for its own vector and once for each later one
    Words squares = sum;
    Words count = sum;
    Words highest = sum;
    Words lowest = valid_values;
    for (size_t i = 0; i < run.length; i += word_lanes) {
        const Words above_low = load_above(pixels + i, range.low);
        const auto valid = hn::AndNot(hn::Eq(above_low, no_data), hn::Lt(above_low, valid_values));
        const Words value = hn::IfThenElseZero(valid, hn::Add(above_low, low));
        sum = hn::Add(sum, value);
        sum_of_sums = hn::Add(sum_of_sums, sum);
        squares = hn::Add(squares, hn::Mul(value, value));
        count = hn::Sub(count, hn::VecFromMask(words, valid));
        highest = hn::Max(highest, hn::IfThenElseZero(valid, above_low));
        lowest = hn::Min(lowest, above_low);
    }
    const uint32_t most = hn::GetLane(hn::MaxOfLanes(words, highest));
    const uint32_t least = hn::GetLane(hn::MinOfLanes(words, lowest));
    if (range.low + most > largest_value || range.low + least < -largest_value) return false;

    const auto sum_lanes = lanes_of(words, sum);
    const auto sum_of_sums_lanes = lanes_of(words, sum_of_sums);
    int64_t total = 0;
    int64_t times_x = 0;
    uint64_t total_squares = 0;
    for (uint32_t lane = 0; lane < word_lanes; ++lane) {
        const int64_t in_lane = static_cast<int32_t>(sum_lanes[lane]);
        total += in_lane;
        times_x +=
            in_lane * (run.x + run.length + lane) - int64_t{word_lanes} * static_cast<int32_t>(sum_of_sums_lanes[lane]);
    }
    for (const uint32_t lane : lanes_of(words, squares)) total_squares += lane;
    sums = sums + RoiSums{total_squares,
                          times_x,
                          static_cast<__int128>(total) * run.y,
                          total,
                          hn::GetLane(hn::SumOfLanes(words, count)),
                          most};
    return true;
}

template <class Bits>
RoiSums add_runs(const Image& image, std::span<const Run> runs) {
    RoiSums sums{};
    for (size_t i = 0; i < runs.size(); ++i) {
        const Run& later = runs[std::min(i + runs_ahead, runs.size() - 1)];
        const Bits* pixels = image.as<Bits>() + size_t{later.y} * image.width + later.x;
        for (size_t line = 0; line < later.length * sizeof(Bits) + 63; line += 64) prefetch_ahead(pixels, line);

        Run rest = runs[i];
        while (rest.length >= 2 * word_lanes) {
            Run piece = rest;
            piece.length = std::min(rest.length / word_lanes, most_vectors) * word_lanes;
            if (!add_vectors<Bits>(image, piece, sums)) sums.add<Bits>(image, piece, 0, 1);
            rest.x += piece.length;
            rest.length -= piece.length;
        }
        sums.add<Bits>(image, rest, 0, 1);
    }
    return sums;
}

RoiSums add_any_runs(const Image& image, std::span<const Run> runs) {
    return with_pixel_bits(image.type, [&]<class Bits>(Bits) { return add_runs<Bits>(image, runs); });
}

}  // namespace
}  // namespace beambroker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker {

HWY_EXPORT(add_any_runs);

RoiSums sum_runs(const Image& image, std::span<const Run> runs) {
    return HWY_DYNAMIC_DISPATCH(add_any_runs)(image, runs);
}

}  // namespace beambroker
#endif
