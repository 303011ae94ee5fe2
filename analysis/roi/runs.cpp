#include "analysis/roi/runs.hpp"

namespace beambroker {
namespace {

/// Within it, a run's values times their columns fit in 64 bits.
constexpr uint32_t longest_run = 1024;
constexpr uint32_t batch_pixels = 16384;
/// A short run costs a warp as much as this many pixels.
constexpr uint32_t least_run_cost = 128;

}  // namespace

void RoiRuns::add_unmasked(const Run& run, std::vector<Run>& runs) const {
    bool open = false;
    for (uint32_t x = run.x; x < run.x + run.length; ++x) {
        const bool masked = key_.mask && is_masked((*key_.mask)[size_t{run.y} * key_.width + x]);
        if (!masked && !open) runs.push_back({run.y, x, 0});
        open = !masked && ++runs.back().length < longest_run;
    }
}

const RoiRuns::Lists& RoiRuns::on_host() const {
    return lists_.get([&] {
        Lists lists;
        auto of_regions = runs_of(key_.regions, key_.width, key_.height, key_.geometry);
        if (key_.whole_frame) of_regions.resize(1);
        for (uint32_t y = 0; key_.whole_frame && y < key_.height; ++y) of_regions.front().push_back({y, 0, key_.width});
        for (uint32_t index = 0; const auto& runs : of_regions) {
            auto next = static_cast<uint32_t>(lists.runs.size());
            for (const Run& run : runs) add_unmasked(run, lists.runs);
            while (next < lists.runs.size()) {
                const uint32_t first = next;
                for (uint32_t cost = 0; next < lists.runs.size() && cost < batch_pixels; ++next) {
                    cost += std::max(lists.runs[next].length, least_run_cost);
                }
                lists.batches.push_back({index, first, next});
            }
            ++index;
        }
        return lists;
    });
}

}  // namespace beambroker
