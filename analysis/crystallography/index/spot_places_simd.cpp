#include "analysis/crystallography/index/spot_places.hpp"
#include "core/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analysis/crystallography/index/spot_places_simd.cpp"
#include <hwy/foreach_target.h>

#include "analysis/crystallography/index/spot_lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace beambroker::indexing::HWY_NAMESPACE {
namespace {

template <class Change>
HWY_INLINE void change_each(SpotVectors& vectors, const Change& change) {
    for (SpotVectors::Group& group : vectors.groups) {
        for (Part part{0}; part.place < group_size; part.place += real_lanes)
            part.store(change(part.load(group)), group);
    }
}

HWY_INLINE Vectors rays_to(const Vectors& positions) {
    return (each(1) / length(positions)) * positions;
}

/// As `Parallax::depth_m`.
HWY_INLINE Reals depths_m(const Parallax& parallax, Reals c, Reals path) {
    const Reals k = each(parallax.attenuation_per_m * parallax.thickness_m) * path;
    const Reals above = c * c * (each(0.5) * c + each(0.05755) * k) + k * k * (each(0.01568) * c);
    const Reals below = c * c * (c + each(0.28639) * k) + k * k * (each(0.06858) * c + each(0.01568) * k);
    return each(parallax.thickness_m) * above / below;
}

/// They hold x and y in pixels at first.
void place_on_plain(const Geometry& geometry, bool absorbed, SpotVectors& places) {
    const Vec3 normal = beambroker::cross(geometry.fast, geometry.slow);
    change_each(places, [&](const Vectors& at) HWY_ATTR {
        const Vectors position = each(geometry.corner_m) + (at.x * each(geometry.pixel_x_m)) * each(geometry.fast) +
                                 (at.y * each(geometry.pixel_y_m)) * each(geometry.slow);
        if (!absorbed || !geometry.parallax.applies()) return position;
        const Reals along_m = dot(position, each(normal));
        return position +
               hn::CopySign(depths_m(geometry.parallax, hn::Abs(along_m), length(position)), along_m) * each(normal);
    });
}

void turn_into_vectors(double wavelength_A, SpotVectors& places) {
    change_each(places, [&](const Vectors& position)
                            HWY_ATTR { return each(1 / wavelength_A) * (rays_to(position) - each(Vec3{0, 0, 1})); });
}

void turn_into_misfits(const Crystal& crystal, double wavelength_A, SpotVectors& places) {
    change_each(places, [&](const Vectors& position) HWY_ATTR {
        const Vectors ray = rays_to(position + each(crystal.detector_shift_m));
        const Vectors seen = each(1 / wavelength_A) * (ray - each(Vec3{0, 0, 1}));
        return misfits_after_sliding(indices_on(crystal.lattice, seen), indices_on(crystal.lattice, ray),
                                     sigmas_at(crystal.mosaic, length(seen)));
    });
}

}  // namespace
}  // namespace beambroker::indexing::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker::indexing {

HWY_EXPORT(place_on_plain);
HWY_EXPORT(turn_into_vectors);
HWY_EXPORT(turn_into_misfits);

SpotVectors positions_of(const Geometry& geometry, std::span<const Observation> spots, bool absorbed) {
    constexpr size_t size = MatchGroup::size;
    SpotVectors places{std::vector<SpotVectors::Group>((spots.size() + size - 1) / size)};
    const bool is_plain = geometry.is_plain();
    for (size_t i = 0; i < places.groups.size() * size; ++i) {
        const auto [x, y] = spots[std::min(i, spots.size() - 1)].at;
        places.groups[i / size].set(i % size, is_plain   ? Vec3{x, y, 0}
                                              : absorbed ? geometry.absorbed_at_m(x, y)
                                                         : geometry.position_m(x, y));
    }
    if (is_plain) HWY_DYNAMIC_DISPATCH(place_on_plain)(geometry, absorbed, places);
    return places;
}

SpotVectors scattering_vectors(SpotVectors positions_m, double wavelength_A) {
    HWY_DYNAMIC_DISPATCH(turn_into_vectors)(wavelength_A, positions_m);
    return positions_m;
}

SpotVectors misfits_on_still(SpotVectors positions_m, const Crystal& crystal, double wavelength_A) {
    HWY_DYNAMIC_DISPATCH(turn_into_misfits)(crystal, wavelength_A, positions_m);
    return positions_m;
}

}  // namespace beambroker::indexing
#endif
