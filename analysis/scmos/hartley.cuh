#pragma once

#include <cmath>

namespace beambroker::ncs {

/// The fast Hartley transform, to[k] = Σ from[n * Stride] (cos + sin)(2πnk / Length), for lengths up to 16. It is
/// written out at compile time, so that a GPU thread does it in registers.
template <int Length, int Stride = 1>
__device__ __forceinline__ void fast_hartley(const float* from, float* to) {
    if constexpr (Length == 1) {
        to[0] = from[0];
    } else {
        constexpr int half = Length / 2;
        constexpr float cosines[] = {1, 0.923879533F, 0.707106781F, 0.382683432F, 0};  // of sixteenths of a turn
        float even[half];
        float odd[half];
        fast_hartley<half, 2 * Stride>(from, even);
        fast_hartley<half, 2 * Stride>(from + Stride, odd);
#pragma unroll
        for (int k = 0; k < half; ++k) {
            const int angle = k * 16 / Length;
            float turned = odd[k];
            if (angle % 4 != 0) {
                const float cosine = angle < 4 ? cosines[angle] : -cosines[8 - angle];
                turned = fmaf(cosine, odd[k], cosines[angle < 4 ? 4 - angle : angle - 4] * odd[half - k]);
            }
            to[k] = even[k] + turned;
            to[k + half] = even[k] - turned;
        }
    }
}

}  // namespace beambroker::ncs
