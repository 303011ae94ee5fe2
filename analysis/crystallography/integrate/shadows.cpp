#include "analysis/crystallography/integrate/shadows.hpp"

#include <array>

#include "core/median.hpp"
#include "core/simd.hpp"

namespace beambroker::integration {
namespace {

constexpr uint32_t shells = 32;

bool is_in_the_dark(double background, float usual_background, double gain) {
    constexpr float darkest_share = 0.25F;
    // With this many counts for each pixel, a ring of the usual size has that share by chance less than once in a
    // million.
    constexpr float least_telling_level = 0.5F;
    return background < darkest_share * usual_background && usual_background >= least_telling_level * gain;
}

struct Summed {
    uint32_t index;
    uint32_t shell;
};

std::vector<Summed> list_summed(std::span<const Outline> outlines) {
    std::vector<Summed> summed(outlines.size());
    size_t count = 0;
    float least_d_A = INFINITY;
    for (uint32_t i = 0; i < outlines.size(); ++i) {
        prefetch_ahead(&outlines[i]);
        summed[count].index = i;
        count += outlines[i].summed ? 1 : 0;
        least_d_A = std::min(least_d_A, outlines[i].summed ? outlines[i].d_A : INFINITY);
    }
    summed.resize(count);
    for (auto& [index, shell] : summed)
        shell = std::min(static_cast<uint32_t>(shells * least_d_A / outlines[index].d_A), shells - 1);
    return summed;
}

/// Of unpolarised backgrounds. Outer shells have thousands, of which a share from all over the list tells as much.
std::array<float, shells> median_backgrounds(std::span<const Summed> summed, std::span<const Outline> outlines) {
    constexpr uint32_t taken_in_full = 16;
    std::vector<Summed> sample(summed.size());
    size_t count = 0;
    std::array<uint32_t, shells> seen{};
    for (const Summed& each : summed) {
        if (outlines[each.index].in_ice_ring) continue;
        const uint32_t place = seen[each.shell]++;
        sample[count] = each;
        count += (place < taken_in_full ? 0 : place % 8) == 0 ? 1 : 0;
    }
    std::array<std::vector<float>, shells> backgrounds;
    for (std::vector<float>& values : backgrounds) values.reserve(count / 4);
    for (const auto [index, shell] : std::span{sample}.first(count)) {
        const float background = outlines[index].background / std::max(outlines[index].polarization, 0.1F);
        backgrounds[shell].push_back(background);
        if (shell > 0) backgrounds[shell - 1].push_back(background);
    }
    std::array<float, shells> levels{};
    std::ranges::transform(backgrounds, levels.begin(),
                           [](std::vector<float>& values) { return values.empty() ? 0 : median(values); });
    return levels;
}

}  // namespace

bool is_shadowed(const Reflection& whole, size_t frames, double gain) {
    return is_in_the_dark(whole.background * static_cast<double>(frames), whole.usual_background, gain) ||
           shows_shadow(whole, gain);
}

std::vector<Reflection> sound_reflections(std::span<const Reflection> reflections, std::span<const Outline> outlines,
                                          bool whole, double gain) {
    const std::vector<Summed> summed = list_summed(outlines);
    const std::array levels = median_backgrounds(summed, outlines);
    std::vector<Reflection> sound;
    sound.reserve(summed.size());
    for (const auto [index, shell] : summed) {
        prefetch_far_ahead(&reflections[index]);
        prefetch_far_ahead(&reflections[index].ring_sectors);
        const Outline& outline = outlines[index];
        const float usual_background = levels[shell] * outline.polarization;
        if (whole && (outline.shows_shadow || is_in_the_dark(outline.background, usual_background, gain))) continue;
        sound.emplace_back(reflections[index]).usual_background = usual_background;
    }
    return sound;
}

}  // namespace beambroker::integration
