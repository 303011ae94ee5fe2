// Included once for each instruction set, which this kind of guard allows.
#if defined(BEAMBROKER_PIXEL_LANES) == defined(HWY_TARGET_TOGGLE)
#ifdef BEAMBROKER_PIXEL_LANES
#undef BEAMBROKER_PIXEL_LANES
#else
#define BEAMBROKER_PIXEL_LANES
#endif

#include <algorithm>
#include <array>
#include <cstdint>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace beambroker::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using WordTag = hn::ScalableTag<uint32_t>;
using Words = hn::Vec<WordTag>;
constexpr WordTag words;
constexpr uint32_t word_lanes = hn::MaxLanes(words);

/// Each pixel's distance above `origin`, wrapped round as its type wraps, in a lane of 32 bits.
template <class Bits>
HWY_INLINE Words load_above(const Bits* pixels, int64_t origin) {
    const hn::Rebind<Bits, WordTag> narrow;
    const auto above = hn::Sub(hn::LoadU(narrow, pixels), hn::Set(narrow, static_cast<Bits>(origin)));
    if constexpr (sizeof(Bits) == sizeof(uint32_t)) {
        return above;
    } else {
        return hn::PromoteTo(words, above);
    }
}

/// How many values lie from `first` to `last`. A pixel is one of them if its distance above `first` is less.
template <class Tag>
HWY_INLINE hn::Vec<Tag> values_between(Tag tag, int64_t first, int64_t last) {
    return hn::Set(tag, static_cast<hn::TFromD<Tag>>(std::max<int64_t>(last - first + 1, 0)));
}

template <class Tag>
HWY_INLINE auto lanes_of(Tag tag, hn::Vec<Tag> vector) {
    std::array<hn::TFromD<Tag>, hn::MaxLanes(Tag{})> lanes;
    hn::StoreU(vector, tag, lanes.data());
    return lanes;
}

/// Stores the chosen lanes side by side at `end`, which needs `spare_lanes`, and returns the new end.
HWY_INLINE uint32_t* append_chosen(Words values, hn::Mask<WordTag> chosen, uint32_t* end) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4 || HWY_TARGET == HWY_NEON
    // These have no such instruction, and GCC copies the table of Highway 1.0's CompressStore at every call.
    static constexpr auto orders = [] {
        std::array<std::array<uint32_t, word_lanes>, 1U << word_lanes> table{};
        for (uint32_t bits = 0; bits < table.size(); ++bits) {
            for (uint32_t lane = 0, count = 0; lane < word_lanes; ++lane) {
                if ((bits >> lane & 1) != 0) table[bits][count++] = lane;
            }
        }
        return table;
    }();
    std::array<uint8_t, 8> bits;
    hn::StoreMaskBits(words, chosen, bits.data());
    hn::StoreU(hn::TableLookupLanes(values, hn::SetTableIndices(words, orders[bits[0]].data())), words, end);
    return end + hwy::PopCount(bits[0]);
#else
    return end + hn::CompressStore(values, chosen, words, end);
#endif
}

}  // namespace beambroker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
