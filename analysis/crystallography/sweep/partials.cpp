#include "analysis/crystallography/sweep/partials.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "analysis/crystallography/integrate/finish.hpp"
#include "analysis/crystallography/integrate/profile_fit.hpp"
#include "analysis/crystallography/integrate/shadows.hpp"

namespace beambroker::sweep {
namespace {

/// Frames may be predicted from different refinements, which move a reflection by less than these.
constexpr float same_reflection_px = 5;
constexpr uint32_t spare_frames = 2;

}  // namespace

void Partials::add(uint64_t frame, std::span<const Reflection> parts, size_t wedge) {
    done_.insert(frame);
    for (const Reflection& part : parts) {
        const std::array indices{part.h, part.k, part.l, static_cast<int32_t>(wedge)};
        const auto [first, end] = pending_.equal_range(indices);
        auto same = std::find_if(first, end, [&](const auto& entry) {
            const Reflection& other = entry.second.front().reflection;
            return std::abs(other.frame - part.frame) < frames_per_turn_ / 4 &&
                   std::hypot(other.x_px - part.x_px, other.y_px - part.y_px) < same_reflection_px;
        });
        if (same == end) same = pending_.emplace_hint(end, indices, Parts{});
        same->second.push_back({static_cast<uint32_t>(frame), part});
    }
}

bool Partials::lacks_a_frame(const Parts& parts) const {
    const Reflection& latest = parts.back().reflection;
    for (uint64_t frame = latest.last_frame + spare_frames + 1;
         frame > 0 && frame + spare_frames > latest.first_frame;) {
        if (!done_.contains(--frame)) return true;
    }
    return false;
}

Reflection Partials::sum_of(Parts& parts) const {
    std::ranges::sort(parts, {}, &Part::frame);
    Reflection whole =
        std::ranges::max(parts, {}, [](const Part& part) { return part.reflection.partiality; }).reflection;
    const auto is_reached = [&](const Part& part) {
        return part.frame >= whole.first_frame && part.frame <= whole.last_frame;
    };
    // Parts that were predicted from different refinements need not add up to 1, though none is missing.
    const bool has_all =
        whole.first_frame > 0 && std::ranges::count_if(parts, is_reached) > whole.last_frame - whole.first_frame;
    integration::FitOverFrames fit{whole.partiality};
    whole.first_frame = parts.front().frame;
    whole.last_frame = parts.back().frame;
    whole.intensity = whole.variance = whole.background = whole.partiality = whole.usual_background = 0;
    whole.ring_sectors = {};
    for (const auto& [frame, part] : parts) {
        fit.add(part);
        whole.flags |= part.flags;
        whole.intensity += part.intensity;
        whole.variance += part.variance;
        whole.background += part.background / static_cast<float>(parts.size());
        whole.partiality += part.partiality;
        whole.usual_background += part.usual_background;
        std::ranges::transform(whole.ring_sectors, part.ring_sectors, whole.ring_sectors.begin(), std::plus{});
    }
    whole.partiality = has_all ? 1 : std::min(whole.partiality, 1.0F);
    fit.give_to(whole);
    integration::settle_variance(whole, gain_);
    return whole;
}

std::vector<Reflection> Partials::take(bool all) {
    std::set<uint64_t> open_blocks;
    for (auto entry = pending_.begin(); entry != pending_.end();) {
        const uint64_t block = std::ranges::max(entry->second, {}, &Part::frame).frame / frames_per_block_;
        if (!all && lacks_a_frame(entry->second)) {
            open_blocks.insert(block);
            ++entry;
            continue;
        }
        const Reflection whole = sum_of(entry->second);
        if (!integration::is_shadowed(whole, entry->second.size(), gain_)) unfitted_[block].push_back(whole);
        entry = pending_.erase(entry);
    }
    std::vector<Reflection> fitted;
    for (auto entry = unfitted_.begin(); entry != unfitted_.end();) {
        auto& [block, reflections] = *entry;
        const auto frames = std::views::iota(block * frames_per_block_, (block + 1) * frames_per_block_);
        if (!all && (open_blocks.contains(block) ||
                     !std::ranges::all_of(frames, [&](uint64_t frame) { return done_.contains(frame); }))) {
            ++entry;
            continue;
        }
        std::ranges::sort(reflections, {}, [](const Reflection& one) {
            return std::tuple{one.h, one.k, one.l, one.first_frame, one.frame};
        });
        integration::fit_profiles(reflections, gain_);
        fitted.insert(fitted.end(), reflections.begin(), reflections.end());
        entry = unfitted_.erase(entry);
    }
    return fitted;
}

std::vector<Reflection> Partials::take_whole() {
    return take(false);
}

std::vector<Reflection> Partials::take_all() {
    return take(true);
}

}  // namespace beambroker::sweep
