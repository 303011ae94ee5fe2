// Included once for each instruction set, which this kind of guard allows.
#if defined(BEAMBROKER_SPOT_LANES) == defined(HWY_TARGET_TOGGLE)
#ifdef BEAMBROKER_SPOT_LANES
#undef BEAMBROKER_SPOT_LANES
#else
#define BEAMBROKER_SPOT_LANES
#endif

#include "analysis/crystallography/index/matches.hpp"
#include "analysis/crystallography/index/vector_lanes.hpp"

/// What the passes over groups of spots have in common.
HWY_BEFORE_NAMESPACE();
namespace beambroker::indexing::HWY_NAMESPACE {

/// The lanes of a group that one vector holds.
struct Part {
    size_t place;

    HWY_INLINE Reals load(const MatchGroup::Values& from) const { return hn::Load(reals, from.data() + place); }
    HWY_INLINE Vectors load(const MatchGroup::Triples& from) const {
        return {load(from.x), load(from.y), load(from.z)};
    }
    HWY_INLINE Chosen flagged(const MatchGroup::Values& from) const { return load(from) > each(0); }
    HWY_INLINE void store(Reals values, MatchGroup::Values& to) const { hn::Store(values, reals, to.data() + place); }
    HWY_INLINE void store(const Vectors& values, MatchGroup::Triples& to) const {
        store(values.x, to.x);
        store(values.y, to.y);
        store(values.z, to.z);
    }
};

HWY_INLINE Reals sigmas_at(const Mosaic& mosaic, Reals inverse_d) {
    return each(mosaic.size_inv_A) + each(mosaic.spread_rad) * inverse_d;
}

/// As `misfit_along`.
HWY_INLINE Vectors misfits_along(const Vectors& indices, const Vectors& motion, Reals reach) {
    const Vectors misfit = indices - rounded(indices);
    return misfit - hn::Clamp(dot(misfit, motion) / dot(motion, motion), hn::Neg(reach), reach) * motion;
}

/// As `misfit_on_still`.
HWY_INLINE Vectors misfits_after_sliding(const Vectors& indices, const Vectors& along_ray, Reals sigma_inv_A) {
    const Reals greatest = hn::Max(hn::Max(hn::Abs(along_ray.x), hn::Abs(along_ray.y)), hn::Abs(along_ray.z));
    return misfits_along(indices, along_ray, hn::Min(each(2) * sigma_inv_A, each(longest_slide) / greatest));
}

}  // namespace beambroker::indexing::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
