#pragma once

#include "gpu/classify.hpp"
#include "gpu/kernel.cuh"

namespace beambroker::gpu {

/// Nearly always all eight are valid, which their least and greatest tell.
template <class Bits>
__device__ void add_eight(PixelTally& tally, const Eight<Bits>& pixels, const PixelRange& range) {
    uint32_t least = pixels.at[0];
    uint32_t greatest = least;
    std::conditional_t<sizeof(Bits) < 4, uint32_t, uint64_t> sum = least;
#pragma unroll
    for (int i = 1; i < 8; ++i) {
        least = min(least, uint32_t{pixels.at[i]});
        greatest = max(greatest, uint32_t{pixels.at[i]});
        sum += pixels.at[i];
    }
    if (least >= range.low && greatest <= range.high) {
        tally.sum += static_cast<uint64_t>(sum - 8 * range.low);
        tally.valid += 8;
        tally.highest = max(tally.highest, greatest - static_cast<uint32_t>(range.low));
        tally.lowest_inverted = max(tally.lowest_inverted, ~(least - static_cast<uint32_t>(range.low)));
        return;
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) tally.add(pixels.at[i], range);
}

/// Counts 16-bit pixels two at a time, where each of eight is either blank or small.
class PairTally {
public:
    __device__ explicit PairTally(const PixelRange& range)
        : applies_{range.low <= 0 && range.high >= 0}, blank_{Pairs::both(static_cast<uint16_t>(range.blank))} {
        // Four of them must fit in half a word.
        const auto end = static_cast<uint32_t>(std::clamp<int64_t>(range.high + 1, 1, 0x4000));
        large_bits_ = ~Pairs::both((0x80000000U >> __clz(end)) - 1);
    }

    /// False, and nothing is counted, if they are not such.
    __device__ bool add(const Eight<uint16_t>& pixels) {
        Pairs zeroed{pixels};
        Pairs filled{pixels};
        uint32_t blanks = 0;
        if (!applies_) return false;
        if (((zeroed.at[0] | zeroed.at[1] | zeroed.at[2] | zeroed.at[3]) & large_bits_) != 0) {
            uint32_t others = 0;
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                const uint32_t high_bits = zeroed.at[i] >> 15 & Pairs::both(1);  // every blank value has that bit
                const uint32_t halves = high_bits * 0xFFFF;
                others |= (zeroed.at[i] ^ (blank_ & halves)) & (halves | large_bits_);
                blanks += high_bits;
                zeroed.at[i] &= ~halves;
                filled.at[i] |= halves;
            }
            if (others != 0) return false;
        }
        valid_ += 8 - Pairs::sum_of_halves(blanks);
        sum_ += Pairs::sum_of_halves(zeroed.at[0] + zeroed.at[1] + zeroed.at[2] + zeroed.at[3]);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            greatest_ = __vmaxu2(greatest_, zeroed.at[i]);
            least_ = __vminu2(least_, filled.at[i]);
        }
        return true;
    }

    __device__ PixelTally total(const PixelRange& range) const {
        if (valid_ == 0) return {};
        const auto lift = static_cast<uint32_t>(-range.low);
        const uint32_t least = 0xFFFF - Pairs::greater_half(~least_);
        return {sum_ + uint64_t{valid_} * lift, valid_, 0, Pairs::greater_half(greatest_) + lift, ~(least + lift)};
    }

private:
    bool applies_;
    uint32_t blank_;
    uint32_t large_bits_;
    uint64_t sum_ = 0;
    uint32_t valid_ = 0;
    uint32_t greatest_ = 0;
    uint32_t least_ = ~0U;
};

/// One thread's part of a Classification. It takes groups of eight pixels.
template <class Bits>
class Classifier {
public:
    __device__ explicit Classifier(const Classification& task)
        : task_{task},
          blank_{static_cast<Bits>(task.range.blank)},
          no_data_{no_data_needs_blanking(task.range) ? static_cast<Bits>(task.range.no_data) : blank_},
          pairs_{task.range} {}

    __device__ uint32_t mask_of(uint32_t group) const { return task_.mask != nullptr ? __ldg(task_.mask + group) : 0; }

    /// Blanks those that have a bit in `masked`, and counts the others. False if no pixel has changed.
    __device__ bool take(Eight<Bits>& pixels, uint32_t masked) {
        bool changed = false;
        if (masked != 0 || no_data_ != blank_) {
#pragma unroll
            for (int i = 0; i < 8; ++i) {
                const bool hide = (masked >> i & 1) != 0 || pixels.at[i] == no_data_;
                changed |= hide && pixels.at[i] != blank_;
                if (hide) pixels.at[i] = blank_;
            }
        }
        if constexpr (sizeof(Bits) == 2) {
            if (pairs_.add(pixels)) return changed;
        }
        add_eight(tally_, pixels, task_.range);
        return changed;
    }

    /// All lanes of a warp call it together, at the end.
    __device__ void hand_in() const {
        const PixelTally own = tally_ + pairs_.total(task_.range);
        constexpr uint32_t low_bits = (1U << 26) - 1;  // no thread's sum reaches the square of that
        const PixelTally all{(uint64_t{warp_sum(static_cast<uint32_t>(own.sum >> 26))} << 26) +
                                 warp_sum(static_cast<uint32_t>(own.sum) & low_bits),
                             warp_sum(own.valid), warp_sum(own.saturated), warp_max(own.highest),
                             warp_max(own.lowest_inverted)};
        if (threadIdx.x % warp_size != 0) return;
        PixelTally& total = task_.tallies[thread_in_grid() / warp_size % Classification::tally_count];
        atomicAdd(reinterpret_cast<Atomic64*>(&total.sum), all.sum);
        atomicAdd(&total.valid, all.valid);
        if (all.saturated != 0) atomicAdd(&total.saturated, all.saturated);
        atomicMax(&total.highest, all.highest);
        atomicMax(&total.lowest_inverted, all.lowest_inverted);
    }

private:
    const Classification& task_;
    Bits blank_;
    Bits no_data_;
    PixelTally tally_;
    PairTally pairs_;
};

}  // namespace beambroker::gpu
