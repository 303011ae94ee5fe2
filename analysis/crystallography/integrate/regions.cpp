#include "analysis/crystallography/integrate/regions.hpp"

#include <algorithm>

#include "analysis/crystallography/integrate/spot_shape.hpp"

namespace beambroker::integration {
namespace {

constexpr size_t no_reflection = SIZE_MAX;
constexpr size_t most_measured_spots = 600;
/// The radii of the discs in which spots are measured. The next is tried if they turn out too large for one.
constexpr std::array windows_px{8.0F, 13.0F, 21.0F};

/// For each spot, the nearest reflection within that distance.
std::vector<size_t> nearest_reflections(std::span<const Reflection> reflections, std::span<const FoundSpot> spots,
                                        const Image& image, float reach_px) {
    // Reflections are chained by the square that they lie in, so a spot need look at only a few.
    constexpr float side_px = 64;
    const auto square_at = [](double place_px, uint32_t length) {
        return static_cast<size_t>(std::clamp<double>(place_px, 0, length) / side_px);
    };
    const size_t columns = square_at(image.width, image.width) + 1;
    std::vector<size_t> firsts(columns * (square_at(image.height, image.height) + 1), no_reflection);
    std::vector<size_t> nexts(reflections.size());
    for (size_t i = 0; i < reflections.size(); ++i) {
        const size_t square =
            square_at(reflections[i].y_px, image.height) * columns + square_at(reflections[i].x_px, image.width);
        nexts[i] = std::exchange(firsts[square], i);
    }
    std::vector<size_t> nearest(spots.size(), no_reflection);
    for (size_t spot = 0; spot < spots.size(); ++spot) {
        const auto [x, y] = spots[spot].place;
        double least = double{reach_px} * reach_px;
        for (size_t row = square_at(y - reach_px, image.height); row <= square_at(y + reach_px, image.height); ++row) {
            for (size_t column = square_at(x - reach_px, image.width); column <= square_at(x + reach_px, image.width);
                 ++column) {
                for (size_t i = firsts[row * columns + column]; i != no_reflection; i = nexts[i]) {
                    const double across = reflections[i].x_px - x;
                    const double down = reflections[i].y_px - y;
                    if (across * across + down * down >= least) continue;
                    least = across * across + down * down;
                    nearest[spot] = i;
                }
            }
        }
    }
    return nearest;
}

Ellipse disc_at(PixelPosition place, float radius_px, Ellipse::Rank rank) {
    return {.x_px = static_cast<float>(place.x),
            .y_px = static_cast<float>(place.y),
            .long_px = radius_px,
            .short_px = radius_px,
            .rank = rank};
}

/// Those that have a reflection; of very many, some from all over the list.
std::vector<MeasuredSpot> measure_spots(std::span<const Reflection> reflections, std::span<const FoundSpot> spots,
                                        std::span<const size_t> nearest, float window_px, const RegionTask& task,
                                        Summer& summer) {
    const size_t stride = spots.size() / most_measured_spots + 1;
    std::vector<MeasuredSpot> measured;
    std::vector<Ellipse> windows;
    std::vector<Ellipse> others;
    for (size_t i = 0; i < spots.size(); ++i) {
        const Ellipse window = disc_at(spots[i].place, window_px, Ellipse::Rank::seen);
        const bool wanted = nearest[i] != no_reflection && !spots[i].in_ice_ring && i % stride == 0;
        (wanted ? windows : others).push_back(window);
        if (wanted) measured.push_back({{reflections[nearest[i]].x_px, reflections[nearest[i]].y_px}, window, {}});
    }
    if (measured.empty()) return measured;
    windows.insert(windows.end(), others.begin(), others.end());
    for (size_t i = 0; const RegionMoments& moments : summer.measure(task, windows, measured.size()))
        measured[i++].moments = moments;
    return measured;
}

}  // namespace

std::vector<Ellipse> regions_for(std::span<const Reflection> reflections, std::span<const FoundSpot> spots,
                                 PixelPosition beam_center, const RegionTask& task, Summer& summer) {
    std::vector<size_t> nearest;
    SpotShape shape{{}, beam_center, task.least_radius_px, task.gain};
    for (const float window_px : windows_px) {
        if (window_px < task.least_radius_px) continue;
        nearest = nearest_reflections(reflections, spots, task.image, 0.9F * window_px);
        shape = {measure_spots(reflections, spots, nearest, window_px, task, summer), beam_center, task.least_radius_px,
                 task.gain};
        if (shape.long_px() <= 1.4 * window_px) break;
    }

    std::vector<Ellipse> regions;
    regions.reserve(reflections.size() + spots.size());
    for (const Reflection& reflection : reflections) {
        regions.emplace_back(shape.region_at({reflection.x_px, reflection.y_px})).rank = Ellipse::Rank::unseen;
    }
    for (size_t i = 0; i < spots.size(); ++i) {
        // A spot that no reflection accounts for keeps its pixels from their sums too.
        const bool foreign = nearest[i] == no_reflection;
        if (!foreign) regions[nearest[i]].rank = Ellipse::Rank::seen;
        regions.push_back(
            disc_at(spots[i].place, task.least_radius_px, foreign ? Ellipse::Rank::seen : Ellipse::Rank::none));
    }
    return regions;
}

}  // namespace beambroker::integration
