#include <array>

#include "analysis/crystallography/index/search.hpp"

namespace beambroker::indexing {
namespace {

Directions make_directions(uint32_t tiles_per_side) {
    const uint32_t side = 16 * tiles_per_side;
    std::vector<double> slope(side);
    for (uint32_t i = 0; i < side; ++i) slope[i] = std::tan(radians(90 * (i + 0.5) / side - 45));

    Directions directions;
    const std::array columns{&directions.x, &directions.y, &directions.z};
    for (uint32_t i = 0; i < 3 * side * side; ++i) {
        const uint32_t face = i / (side * side);
        const uint32_t tile = i % (side * side) / Directions::tile;
        const uint32_t patch = i % Directions::tile / Directions::patch;
        const double across = slope[tile % tiles_per_side * 16 + patch % 2 * 8 + i % 8];
        const double down = slope[tile / tiles_per_side * 16 + patch / 2 * 8 + i / 8 % 8];
        const Vec3 direction = Directions::length * unit({1, across, down});
        columns[face]->push_back(static_cast<int16_t>(std::lround(direction.x)));
        columns[(face + 1) % 3]->push_back(static_cast<int16_t>(std::lround(direction.y)));
        columns[(face + 2) % 3]->push_back(static_cast<int16_t>(std::lround(direction.z)));
    }
    return directions;
}

}  // namespace

const Directions& Directions::of(Fineness fineness) {
    static const Directions coarse = make_directions(7);
    static const Directions fine = make_directions(14);
    return fineness == Fineness::coarse ? coarse : fine;
}

}  // namespace beambroker::indexing
