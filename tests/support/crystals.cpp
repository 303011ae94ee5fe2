#include "tests/support/crystals.hpp"

#include "analysis/crystallography/index/fit.hpp"

namespace beambroker::test {

Lattice in_any_orientation(const UnitCell& cell, std::mt19937& random) {
    std::normal_distribution<double> normal;
    Lattice lattice = Lattice::of(cell);
    for (int turn = 0; turn < 3; ++turn) {
        lattice = lattice.turned(unit({normal(random), normal(random), normal(random)}), 3 * normal(random));
    }
    return lattice;
}

std::vector<Vec3> spots_on_still(const Lattice& lattice, char centering, size_t count, std::mt19937& random) {
    constexpr double reach = 0.45;
    constexpr Vec3 beam{0, 0, 1};
    const Lattice reciprocal = lattice.reciprocal();
    const auto most = [&](size_t axis) { return static_cast<int>(reach * length(lattice.axes.at(axis))); };
    std::vector<std::pair<double, Vec3>> points;
    for (int h = -most(0); h <= most(0); ++h) {
        for (int k = -most(1); k <= most(1); ++k) {
            for (int l = -most(2); l <= most(2); ++l) {
                const Vec3 point = reciprocal.at({1.0 * h, 1.0 * k, 1.0 * l});
                if (point == Vec3{} || length(point) > reach || !centering_allows(centering, h, k, l)) continue;
                points.emplace_back(std::abs(length(point + beam) - 1), point);
            }
        }
    }
    std::ranges::sort(points, {}, &std::pair<double, Vec3>::first);
    points.resize(std::min(count, points.size()));
    std::normal_distribution<double> error{0, 1e-4};
    std::vector<Vec3> spots;
    spots.reserve(points.size());
    for (const auto& [distance, point] : points) {
        spots.push_back(unit(point + beam + Vec3{error(random), error(random), 0}) - beam);
    }
    return spots;
}

bool same_lattice(const Lattice& one, const Lattice& other) {
    const auto whole = [&](Vec3 axis) {
        const Vec3 parts = other.reciprocal().indices_of(axis);
        return indexing::greatest_part(parts - indexing::nearest_whole(parts)) < 0.05;
    };
    return std::ranges::all_of(one.axes, whole) && std::abs(one.volume() / other.volume() - 1) < 0.03;
}

Picture picture_of(const Frame& frame) {
    const EncodedImage& image = frame.images.front();
    const Bytes bytes = decode_chunk(image.chunk.view, image.format());
    Picture picture{image.width, image.height, image.type};
    for (size_t i = 0; i < picture.values.size(); ++i) picture.values[i] = bytes[2 * i] | bytes[2 * i + 1] << 8;
    return picture;
}

}  // namespace beambroker::test
