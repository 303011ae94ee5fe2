#include <array>

#include "analysis/crystallography/index/search.hpp"
#include "core/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analysis/crystallography/index/search_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace beambroker::indexing::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// A lane owns a direction, and two vectors of them share each spot.
void score_tiles_in_lanes(const Directions& directions, std::span<const int16_t> spots, ShellPeak* peaks) {
    const hn::ScalableTag<int16_t> phases;
    const hn::ScalableTag<uint16_t> scores;
    const size_t lanes = hn::Lanes(phases);
    const auto quarter_turn = hn::Set(scores, ShellRequest::quarter_turn);
    std::array<uint16_t, Directions::tile> tile{};
    for (size_t first = 0; first < directions.size(); first += tile.size()) {
        for (size_t i = 0; i < tile.size(); i += 2 * lanes) {
            const auto score = [&](size_t at, const int16_t* spot) HWY_ATTR {
                const auto term = [&](const std::vector<int16_t>& column, int16_t component) HWY_ATTR {
                    return hn::Mul(hn::LoadU(phases, column.data() + first + at), hn::Set(phases, component));
                };
                const auto phase = hn::Add(hn::Add(term(directions.x, spot[0]), term(directions.y, spot[1])),
                                           term(directions.z, spot[2]));
                return hn::ShiftRight<ShellRequest::score_shift>(
                    hn::SaturatedSub(quarter_turn, hn::BitCast(scores, hn::Abs(phase))));
            };
            auto some = hn::Zero(scores);
            auto others = hn::Zero(scores);
            for (size_t spot = 0; spot < spots.size(); spot += 3) {
                some = hn::Add(some, score(i, &spots[spot]));
                others = hn::Add(others, score(i + lanes, &spots[spot]));
            }
            hn::StoreU(some, scores, &tile[i]);
            hn::StoreU(others, scores, &tile[i + lanes]);
        }
        uint32_t best = 0;
        for (uint32_t i = 0; i < tile.size(); ++i) best = std::max(best, ShellPeak::of(tile[i], i).bits);
        *peaks++ = {best};
    }
}

}  // namespace
}  // namespace beambroker::indexing::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker::indexing {

HWY_EXPORT(score_tiles_in_lanes);

void score_tiles(const Directions& directions, std::span<const int16_t> spots, ShellPeak* peaks) {
    HWY_DYNAMIC_DISPATCH(score_tiles_in_lanes)(directions, spots, peaks);
}

}  // namespace beambroker::indexing
#endif
