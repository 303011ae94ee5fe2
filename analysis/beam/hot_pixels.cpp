#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "analysis/beam/grid.hpp"
#include "analysis/beam/proposal.hpp"
#include "core/median.hpp"

namespace beambroker::beam {
namespace {

using Cluster = std::vector<uint32_t>;

constexpr double hot_share = 0.5;  // a hot pixel stands out on more than this share of the frames
constexpr uint32_t fewest_frames = 5;
constexpr size_t largest_cluster = 25;
constexpr size_t background_reach = 4;
constexpr double wing_sigmas = 3;
constexpr size_t spots_of_a_still_pattern = 5;
constexpr double nearly_all = 0.9;
constexpr double lasting_to_passing = 0.2;

/// Whether it is one picture over and over: no pixel's sum shows any noise.
bool frames_are_identical(const Sums& sums) {
    bool any_counts = false;
    for (const PixelSums& pixel : sums.pixels) {
        if (pixel.stood_out != 0 && pixel.stood_out != sums.frames) return false;
        if (pixel.valid != 0 && pixel.counts % pixel.valid != 0) return false;
        any_counts = any_counts || pixel.counts != 0;
    }
    return any_counts;
}

/// A spot or a ring fades into the pixels beside it, and a hot pixel does not.
bool has_wings(const Sums& sums, const Flags& suspect, const Cluster& cluster) {
    const auto steps_to_cluster = [&](size_t index) {
        int64_t fewest = INT64_MAX;
        for (const uint32_t member : cluster) {
            const auto dx = static_cast<int64_t>(index % sums.width) - member % sums.width;
            const auto dy = static_cast<int64_t>(index / sums.width) - member / sums.width;
            fewest = std::min(fewest, std::abs(dx) + std::abs(dy));
        }
        return fewest;
    };
    std::vector<size_t> around;
    for (const uint32_t member : cluster) {
        for_square(member, background_reach, sums.width, sums.height, [&](size_t index) {
            if (suspect[index] == 0 && sums.pixels[index].valid > 0) around.push_back(index);
        });
    }
    std::ranges::sort(around);
    around.erase(std::unique(around.begin(), around.end()), around.end());

    double beside_counts = 0;
    double beside_frames = 0;
    std::vector<double> further;
    for (const size_t index : around) {
        const PixelSums& pixel = sums.pixels[index];
        const int64_t steps = steps_to_cluster(index);
        if (steps == 1) {
            beside_counts += static_cast<double>(pixel.counts);
            beside_frames += pixel.valid;
        } else if (steps > 2) {
            further.push_back(static_cast<double>(pixel.counts) / pixel.valid);
        }
    }
    if (beside_frames == 0 || further.empty()) return false;
    const double level = median(further);
    const double background = std::max(level, 0.0);

    // The second limit is for a spot that passed by on a frame or two.
    const double excess = beside_counts / beside_frames - level;
    return excess > wing_sigmas * std::sqrt(background / beside_frames) && excess > 0.15 * (background + 5);
}

}  // namespace

void find_hot_pixels(const Sums& sums, Proposal& proposal) {
    if (sums.frames < fewest_frames) {
        proposal.why_no_hot_pixels =
            fmt::format("it takes {} frames to tell a hot pixel from a spot, not {}", fewest_frames, sums.frames);
        return;
    }
    const double most_frames = hot_share * static_cast<double>(sums.frames);
    Flags suspect(sums.pixels.size());
    double in_passing_spots = 0;  // how often their pixels stood out
    for (size_t i = 0; i < suspect.size(); ++i) {
        suspect[i] = sums.pixels[i].stood_out > most_frames ? 1 : 0;
        if (suspect[i] == 0) in_passing_spots += sums.pixels[i].stood_out;
    }

    std::vector<Cluster> clusters = regions_of(suspect, sums.width);
    double in_lasting_spots = 0;
    const size_t spots = std::erase_if(clusters, [&](const Cluster& cluster) {
        if (cluster.size() <= largest_cluster && !has_wings(sums, suspect, cluster)) return false;
        for (const uint32_t index : cluster) in_lasting_spots += sums.pixels[index].stood_out;
        return true;
    });
    // Where spots stay put, some are sharp enough to pass for hot pixels. But none of those saturates.
    const bool still =
        (spots >= spots_of_a_still_pattern && in_lasting_spots > lasting_to_passing * in_passing_spots) ||
        frames_are_identical(sums);
    const auto saturates = [&](uint32_t index) {
        const PixelSums& pixel = sums.pixels[index];
        return static_cast<double>(pixel.stood_out) - pixel.valid > most_frames;
    };
    // Where only a few spots last for most frames, a hot pixel has to outlast them.
    const auto never_rests = [&](uint32_t index) {
        return sums.pixels[index].stood_out >= nearly_all * static_cast<double>(sums.frames);
    };
    for (const Cluster& cluster : clusters) {
        const bool convincing = !still && (spots == 0 || std::ranges::any_of(cluster, never_rests));
        if (!convincing && !std::ranges::any_of(cluster, saturates)) continue;
        for (const uint32_t index : cluster) proposal.mask[index] = hot_pixel;
        proposal.hot_pixels += cluster.size();
    }
    if (proposal.hot_pixels > 0) return;
    proposal.why_no_hot_pixels = still ? "the pattern hardly changes from frame to frame, so hot pixels cannot be told "
                                         "from spots; turn the sample or take it out"
                                       : "no pixel stands out alone on most frames";
}

}  // namespace beambroker::beam
