#pragma once

#include <cfloat>
#include <cmath>

#include "analysis/scmos/ncs.hpp"

/// What solver.hpp needs, and cannot include itself.
namespace beambroker::ncs {

/// In electrons: the floor on a pixel's signal, and on the argument of the logarithm.
constexpr float least_signal = 1e-6F;
/// A pixel beyond this is invalid, so that no sum of squares overflows.
constexpr float most_signal = 1e12F;
/// Less than any camera has. At 0, a dark pixel's cost would have no minimum above the floor.
constexpr float least_gamma = 0.01F;
constexpr float most_gamma = 1e12F;
/// An invalid pixel is one so noisy that its value has no say.
constexpr float invalid_gamma = 1e15F;

/// The same for all tiles.
struct Problem {
    float alpha;
    bool scale_alpha;
    float tolerance;
    uint32_t max_iterations;
    float pixels;        ///< of a tile
    float mean_penalty;  ///< over all frequencies
    bool mirrored;       ///< whether the penalty stays the same when one axis is reversed

    explicit Problem(const Model& model);
};

}  // namespace beambroker::ncs

/// A GPU thread's arrays stay in registers only if every index is a constant.
#ifdef __CUDACC__
#define BB_NCS_UNROLL _Pragma("unroll")
#define BB_NCS_INLINE __device__ __forceinline__
#else
#define BB_NCS_UNROLL
#define BB_NCS_INLINE inline
#endif
